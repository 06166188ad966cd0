//! Reads a job's files into what they hold.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::duplicates::{Duplicates, Watched};
use super::kind::{self, Kind};
use crate::error::{Code, Error, InputError, Warning, WarningCode};
use crate::formats::symbols::{Binary, DebugFile, DebugFiles};
use crate::formats::unpack::{Bytes, Member, for_each_member};
use crate::formats::{
    InputFile, Limits, ctxprof, indexed, program_json, raw, recording, some_of, yaml,
};
use crate::native::facts::LinkFacts;
use crate::profile::{Profile, ProfileBuilder};
use crate::program::Program;
use crate::thinlto::{Objects, bitcode};

/// What is wrong with a file that is simply not for coldcall.
const OF_STRAY_FILES: [Code; 4] = [
    Code::UnknownFormat,
    Code::EmptyFile,
    Code::NativeObject,
    Code::ThinArchive,
];

/// At least one of the first four is there.
#[derive(Default)]
pub struct Upload {
    /// All heap profiles, added up.
    pub profile: Option<Profile>,
    pub program: Option<Program>,
    pub objects: Objects,
    pub contextual: ctxprof::Inputs,
    pub target: Option<TargetFile>,
    pub warnings: Vec<Warning>,
}

/// The file that the option `target` names.
pub struct TargetFile {
    pub name: String,
    pub bytes: Bytes,
    pub debug_files: DebugFiles,
    /// Only `coldcall link` has them.
    pub facts: Option<LinkFacts>,
    pub limits: Limits,
}

pub fn read(files: &[InputFile], limits: Limits) -> Result<Upload, Error> {
    let mut reader = Reader::new(limits);
    for_each_member(files, limits, &mut |member| reader.member(member))?;
    Ok(reader.finish(limits)?)
}

/// Passes over every file but ThinLTO objects and indexes.
pub fn read_objects(files: &[InputFile], limits: Limits) -> Result<Objects, Error> {
    let mut reader = Reader::new(limits);
    for_each_member(files, limits, &mut |member| match kind::of(&member.head) {
        Ok(Kind::Bitcode | Kind::NativeObject) => reader.member(member),
        _ => Ok(()),
    })?;
    Ok(reader.upload.objects)
}

/// Sets the file of this name apart as the target, with the files that describe it, and reads the others.
///
/// With the `borrowed` profile of an earlier job, the files must have none.
pub fn read_with_target(
    files: &[InputFile],
    name: &str,
    borrowed: Option<Profile>,
    limits: Limits,
) -> Result<Upload, Error> {
    let mut reader = Reader::new(limits);
    reader.upload.profile = borrowed;
    let (mut target, mut facts) = (None, None);
    for_each_member(files, limits, &mut |member| {
        match kind::of(&member.head) {
            _ if member.name == name => target = Some(member.bytes()?),
            Ok(Kind::LinkFacts) => facts = Some(LinkFacts::read(&member.bytes()?)?),

            _ => reader.member(member)?,
        }
        Ok(())
    })?;
    let Some(bytes) = target else {
        let cause = format!("target is {name:?}, and no file has that name");
        let remedy = format!(
            "name one of {}",
            some_of(files.iter().map(|file| file.name.clone()))
        );
        return Err(InputError::new(Code::InvalidOption, cause, remedy).into());
    };
    let mut uploaded = reader.debug_files.uploaded.clone();
    uploaded.extend(reader.binaries.iter().map(Binary::as_debug_file));
    let target = TargetFile {
        name: name.into(),
        bytes,
        debug_files: DebugFiles {
            uploaded,
            beside: limits.follows_paths.then(|| name.into()),
        },
        facts,
        limits,
    };
    Ok(Upload {
        target: Some(target),
        ..reader.finish(limits)?
    })
}

/// The build id of an executable, shared library or debug file, in lowercase hex.
pub fn build_id(file: &InputFile, limits: Limits) -> Result<Option<String>, Error> {
    let mut found = None;
    for_each_member(std::slice::from_ref(file), limits, &mut |member| {
        if !member.in_archive && kind::of(&member.head) == Ok(Kind::Binary) {
            found = Some(Binary::new(member.name, member.bytes()?)?.build_id);
        }
        Ok(())
    })?;
    Ok(found.filter(|id| !id.is_empty()).map(|id| id.to_string()))
}

/// The build ids that raw profiles and recordings name and for which no file has debug info, sorted. System libraries are among them.
pub fn wanted_build_ids(files: &[InputFile], limits: Limits) -> Result<Vec<String>, Error> {
    let mut named = BTreeSet::new();
    let mut supplied = BTreeSet::new();
    for_each_member(files, limits, &mut |member| {
        match kind::of(&member.head) {
            Ok(Kind::Raw) => {
                let bytes = member.bytes()?;
                named.extend(
                    raw::dumps(&bytes)?
                        .into_iter()
                        .flat_map(|dump| dump.segments)
                        .map(|segment| segment.build_id.to_string()),
                );
            }
            Ok(Kind::Recording) => {
                let modules = recording::Document::read(&member.bytes()?)?
                    .modules
                    .into_iter();
                named.extend(
                    modules
                        .filter(|it| !it.has_debug_info)
                        .map(|it| it.build_id),
                );
            }
            Ok(Kind::Binary) => {
                let binary = Binary::new(member.name, member.bytes()?)?;
                supplied.extend(binary.has_debug_info.then(|| binary.build_id.to_string()));
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok(named
        .difference(&supplied)
        .filter(|id| !id.is_empty())
        .cloned()
        .collect())
}

#[derive(Default)]
struct Reader {
    skips_unknown: bool,
    upload: Upload,
    builder: ProfileBuilder,
    has_symbolized: bool,
    raw: raw::RawProfiles,
    recordings: Vec<recording::Document>,
    binaries: Vec<Binary>,
    debug_files: DebugFiles,
    duplicates: Duplicates,
    /// Why members of archives were passed over.
    skipped: Vec<InputError>,
}

impl Reader {
    fn new(limits: Limits) -> Self {
        Self {
            skips_unknown: limits.skips_unknown,
            ..Self::default()
        }
    }

    fn member(&mut self, member: Member) -> Result<(), Error> {
        let name = member.name;
        let may_be_stray = member.in_archive || self.skips_unknown;
        if member.is_link {
            let link = InputError::new(
                Code::UnknownFormat,
                "it is a link",
                "pack the files themselves, with tar --dereference --hard-dereference",
            );
            self.skipped.push(link.in_file(name));
            return Ok(());
        }
        let kind = match may_be_stray {
            true => kind::of_stray(&member.head),
            false => kind::of(&member.head),
        };
        match kind
            .map_err(Error::Input)
            .and_then(|kind| self.read(kind, member))
        {
            Err(Error::Input(error)) if may_be_stray && OF_STRAY_FILES.contains(&error.code) => {
                self.skipped.push(error.in_file(name));
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn read(&mut self, kind: Kind, member: Member) -> Result<(), Error> {
        let name = member.name;
        self.has_symbolized |= matches!(kind, Kind::Indexed | Kind::Yaml);
        match kind {
            Kind::Yaml => {
                // It may be larger than memory, so a repeat shows only once it has been read.
                let before = self.builder.checkpoint();
                let mut stream = Watched::new(member.stream());
                yaml::read(&mut stream, &mut self.builder)?;
                if !self.duplicates.is_new(name, stream.hash()) {
                    self.builder.take_back_repeat(before);
                }
            }
            Kind::Raw => {
                if let Some(bytes) = self.unless_repeated(member)? {
                    self.raw.add(name, &bytes)?;
                }
            }
            Kind::Indexed => {
                if let Some(bytes) = self.unless_repeated(member)? {
                    indexed::read(&bytes, &mut self.builder)?;
                }
            }
            Kind::Recording => {
                if let Some(bytes) = self.unless_repeated(member)? {
                    self.recordings.push(recording::Document::read(&bytes)?);
                }
            }
            Kind::Program => {
                if let Some(bytes) = self.unless_repeated(member)? {
                    self.set_program(program_json::read(&bytes)?)?;
                }
            }
            Kind::Binary => self.binaries.push(Binary::new(name, member.bytes()?)?),
            Kind::NativeObject => {
                let bytes = member.bytes()?;
                if let Some(bitcode) = bitcode::embedded_bitcode(&bytes) {
                    self.upload.objects.add(name, bitcode)?;
                } else if DebugFile::recognizes(&bytes) {
                    self.debug_files.uploaded.push(DebugFile {
                        path: name.into(),
                        bytes: Arc::new(bytes),
                    });
                } else {
                    let cause = "this object has machine code and no bitcode";
                    return Err(InputError::new(
                        Code::NativeObject,
                        cause,
                        "compile it with -flto=thin",
                    )
                    .into());
                }
            }
            Kind::Bitcode => self.upload.objects.add(name, &member.bytes()?)?,
            Kind::Contextual => {
                if let Some(bytes) = self.unless_repeated(member)? {
                    self.upload.contextual.add(name, &bytes)?;
                }
            }
            Kind::LinkFacts => {
                let cause = "this file describes a link, and the job has no target";
                let remedy = "name the linked file with the option target";
                return Err(InputError::new(Code::MixedInputs, cause, remedy).into());
            }
        }
        Ok(())
    }

    fn unless_repeated(&mut self, member: Member) -> Result<Option<Bytes>, Error> {
        let name = member.name;
        let bytes = member.bytes()?;
        let is_new = self.duplicates.is_new(name, blake3::hash(&bytes));
        Ok(is_new.then_some(bytes))
    }

    fn set_program(&mut self, program: Program) -> Result<(), InputError> {
        match self.upload.program.replace(program) {
            None => Ok(()),
            Some(_) => Err(InputError::new(
                Code::SeveralPrograms,
                "this is a second program",
                "send one in each job",
            )),
        }
    }

    fn finish(self, limits: Limits) -> Result<Upload, InputError> {
        let Self {
            mut upload,
            mut builder,
            has_symbolized,
            raw,
            recordings,
            mut binaries,
            mut debug_files,
            duplicates,
            mut skipped,
            ..
        } = self;
        upload
            .warnings
            .extend(duplicates.warning(&upload.objects, &binaries));
        if limits.follows_paths {
            let separate: Vec<_> = binaries
                .iter()
                .filter_map(Binary::separate_on_disk)
                .collect();
            binaries.extend(separate);
        }
        // Some tools give a supplementary file the type of an executable.
        debug_files
            .uploaded
            .extend(binaries.iter().map(Binary::as_debug_file));
        let has_memprof = has_symbolized || !raw.is_empty();
        if has_memprof || !recordings.is_empty() || !upload.contextual.is_empty() {
            skipped.extend(upload.objects.take_native_libraries());
        }
        check_one_source(has_memprof, !recordings.is_empty(), &upload)?;
        if !recordings.is_empty() {
            let (profile, warnings) =
                recording::profile(recordings, &binaries, &debug_files, limits)?;
            upload.profile = Some(profile);
            upload.warnings.extend(warnings);
        } else if has_memprof {
            upload.warnings.extend(raw::symbolize(
                raw,
                &binaries,
                &debug_files,
                has_symbolized,
                limits,
                &mut builder,
            )?);
            upload.profile = Some(builder.finish()?);
        } else if !binaries.is_empty() && upload.profile.is_none() {
            let files = some_of(binaries.iter().map(|binary| binary.name.clone()));
            let message = format!("made no use of {files}, because the upload has no heap profile");
            upload.warnings.push(Warning::new(
                WarningCode::BinaryUnused,
                message,
                "send the profile too",
            ));
        }
        if upload.profile.is_none()
            && upload.program.is_none()
            && upload.objects.is_empty()
            && upload.contextual.is_empty()
        {
            let cause = "the upload has no profile, program or ThinLTO object";
            let nothing = InputError::new(
                Code::NoProfile,
                cause,
                "send a profile; an executable only goes with one",
            );
            return Err(skipped
                .into_iter()
                .next()
                .filter(|_| binaries.is_empty())
                .unwrap_or(nothing));
        }
        if !skipped.is_empty() {
            let files = some_of(skipped.iter().map(|error| {
                format!(
                    "{} ({})",
                    error.file.as_deref().unwrap_or_default(),
                    error.cause
                )
            }));
            let remedy = "leave them out, or send one alone to see what is wrong with it; have tar follow any links";
            upload.warnings.push(Warning::new(
                WarningCode::FilesSkipped,
                format!("passed over {files}"),
                remedy,
            ));
        }
        Ok(upload)
    }
}

/// `upload` has a profile only if it is borrowed.
fn check_one_source(
    has_memprof: bool,
    has_recordings: bool,
    upload: &Upload,
) -> Result<(), InputError> {
    let (cause, remedy) = if (has_memprof || has_recordings) && upload.profile.is_some() {
        (
            "the upload has a profile, and profile_job names another",
            "leave one out",
        )
    } else if has_recordings && has_memprof {
        (
            "a recording came with a MemProf profile; the one counts the pages that are touched, and the other accesses to bytes",
            "send them as two jobs",
        )
    } else if has_recordings && !upload.objects.is_empty() {
        (
            "a recording came with ThinLTO objects, whose contexts are those of a MemProf profile",
            "use coldcall link, which takes a recording and any objects",
        )
    } else {
        return Ok(());
    };
    Err(InputError::new(Code::MixedInputs, cause, remedy))
}
