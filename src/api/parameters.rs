//! Paths and query strings. A route takes exactly the parameters that its description lists.

use std::any::TypeId;

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use clap::Args;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::form_urlencoded;
use utoipa::IntoParams;
use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa::openapi::{OneOfBuilder, RefOr, Schema, Type};

use super::schema::{self, parameter};
use super::{Problem, Result};
use crate::analysis::{Options, Threshold};
use crate::error::Code;
use crate::jobs::{JobId, Labels};

const MAX_LABELS: usize = 32;
const MAX_LABEL_BYTES: usize = 512;
/// Takes away an option that has no default, in a rerun.
const UNSET: &str = "none";

/// The job ids in a route's path, in order.
pub struct JobIds<const N: usize>(pub [JobId; N]);

impl<const N: usize, S: Send + Sync> FromRequestParts<S> for JobIds<N> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let Path(words) = Path::<Vec<String>>::from_request_parts(parts, state)
            .await
            .map_err(|_| Problem::no_job("of that id"))?;
        let ids = words
            .iter()
            .map(|word| word.parse().map_err(|_| Problem::no_job(word)));
        let ids: [JobId; N] = ids
            .collect::<Result<Vec<_>>>()?
            .try_into()
            .expect("the route has that many ids");
        tracing::Span::current().record("job", tracing::field::display(ids[0]));
        Ok(Self(ids))
    }
}

/// A query string of the parameters that `T` declares.
pub struct Query<T>(pub T);

impl<T: IntoParams + DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Pairs::read(parts.uri.query(), T::into_params(|| None))?
            .parse(Code::InvalidQuery)
            .map(Self)
    }
}

#[derive(serde::Deserialize)]
pub struct NoParameters {}

impl IntoParams for NoParameters {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        Vec::new()
    }
}

/// A query string that is taken apart piece by piece, since some parameters repeat.
pub struct Pairs(Vec<(String, String)>);

impl Pairs {
    pub fn read(query: Option<&str>, declared: Vec<Parameter>) -> Result<Self> {
        let pairs: Vec<(String, String)> = form_urlencoded::parse(query.unwrap_or("").as_bytes())
            .into_owned()
            .collect();
        let known: Vec<_> = declared
            .iter()
            .map(|parameter| parameter.name.as_str())
            .collect();
        if let Some((name, _)) = pairs
            .iter()
            .find(|(name, _)| !known.contains(&name.as_str()))
        {
            let remedy = if known.is_empty() {
                "send none".into()
            } else {
                format!("choose from {}", known.join(", "))
            };
            return Err(Problem::new(
                Code::UnknownParameter,
                format!("this route has no parameter {name:?}"),
                remedy,
            ));
        }
        Ok(Self(pairs))
    }

    pub fn take(&mut self, name: &str) -> Vec<String> {
        self.0
            .extract_if(.., |pair| pair.0 == name)
            .map(|pair| pair.1)
            .collect()
    }

    pub fn flag(&mut self, name: &str) -> Result<Option<bool>> {
        let parse = |value: String| {
            value.parse().map_err(|_| {
                Problem::new(
                    Code::InvalidOption,
                    format!("{name} is {value:?}"),
                    "give true or false",
                )
            })
        };
        self.take(name).pop().map(parse).transpose()
    }

    /// Takes each `label`, over those that are `inherited`.
    pub fn labels(&mut self, mut inherited: Labels) -> Result<Labels> {
        let invalid =
            |cause| Problem::new(Code::InvalidLabel, cause, "write each as label=key=value");
        let mut given = Labels::new();
        for text in self.take("label") {
            let (key, value) = parse_label(&text).map_err(invalid)?;
            if given
                .insert(key.clone(), value.clone())
                .is_some_and(|earlier| earlier != value)
            {
                return Err(Problem::new(
                    Code::InvalidLabel,
                    format!("the label {key:?} has two values"),
                    "give one",
                ));
            }
        }
        inherited.append(&mut given);
        if inherited.len() > MAX_LABELS {
            let cause = format!("there are {} labels", inherited.len());
            return Err(Problem::new(
                Code::InvalidLabel,
                cause,
                format!("give at most {MAX_LABELS}"),
            ));
        }
        Ok(inherited)
    }

    /// Reads what is left as options, over those that are `inherited`.
    pub fn options(mut self, inherited: &Options) -> Result<Options> {
        let names_cold_originals = self.0.iter().any(|given| given.0 == "cold_originals");
        let mut kept = to_query(inherited);
        kept.retain(|(name, _)| self.0.iter().all(|given| given.0 != *name));
        let optional = |name: &str| {
            to_query(&Options::default())
                .iter()
                .all(|default| default.0 != name)
        };
        self.0
            .retain(|(name, value)| !(value == UNSET && optional(name)));
        self.0.append(&mut kept);
        let (cold_through, never_cold) = (self.take("cold_through"), self.take("never_cold"));
        let mut options = Options {
            cold_through,
            never_cold,
            ..self.parse(Code::InvalidOption)?
        };
        if options.planner != inherited.planner && !names_cold_originals {
            options.cold_originals = options.planner.usual_cold_originals();
        }
        options.validate()?;
        Ok(options)
    }

    pub fn parse<T: DeserializeOwned>(self, code: Code) -> Result<T> {
        let text = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(&self.0)
            .finish();
        let source = serde_urlencoded::Deserializer::new(form_urlencoded::parse(text.as_bytes()));
        serde_path_to_error::deserialize(source).map_err(|error| {
            let name = error.path().to_string();
            let cause = match self.0.iter().find(|pair| pair.0 == name) {
                Some((_, value)) => format!("{name} is {value:?}: {}", error.inner()),
                None => error.inner().to_string(),
            };
            Problem::new(code, cause, "see /docs for what each parameter takes")
        })
    }
}

pub fn declares<T: IntoParams>(name: &str) -> bool {
    T::into_params(|| None)
        .iter()
        .any(|parameter| parameter.name == name)
}

/// The fields of a flat struct, without those that are `None`. A list gives one pair for each item.
pub fn to_query(fields: &impl Serialize) -> Vec<(String, String)> {
    let Value::Object(fields) = json!(fields) else {
        unreachable!("a struct is an object")
    };
    let mut pairs = Vec::new();
    for (name, value) in fields {
        let values = match value {
            Value::Null => Vec::new(),
            Value::Array(items) => items,
            single => vec![single],
        };
        let text = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), String::from)
        };
        pairs.extend(values.iter().map(|value| (name.clone(), text(value))));
    }
    pairs
}

pub fn parse_label(text: &str) -> Result<(String, String), String> {
    check_text("a label", text, MAX_LABEL_BYTES)?;
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.into(), value.into()))
        .ok_or_else(|| format!("the label {text:?} is not key=value"))
}

/// For text that is stored, and later shown in terminals.
pub fn check_text(what: &str, text: &str, max_bytes: usize) -> Result<(), String> {
    if text.len() > max_bytes {
        Err(format!("{what} is longer than {max_bytes} bytes"))
    } else if text.contains(char::is_control) {
        Err(format!("{what} has a control character: {text:?}"))
    } else {
        Ok(())
    }
}

/// Describes a job's options from their flags, so that the two cannot drift apart.
pub struct JobOptions;

impl IntoParams for JobOptions {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let defaults = json!(Options::default());
        let describe = |flag: &clap::Arg| {
            let name = flag.get_id().as_str();
            let help = flag.get_help().map(ToString::to_string).unwrap_or_default();
            parameter(name, &help, flag_schema(flag, &defaults[name]))
        };
        let flags = Options::augment_args(clap::Command::new(""));
        flags
            .get_arguments()
            .map(describe)
            .chain([label_parameter("A label of the job")])
            .collect()
    }
}

/// `default` is null for an option that has none, or that is left out of JSON while it has its default.
fn flag_schema(flag: &clap::Arg, default: &Value) -> RefOr<Schema> {
    let default = Some(default.clone()).filter(|default| !default.is_null());
    let choices = flag.get_possible_values();
    if !choices.is_empty() {
        let of_flag = || json!(flag.get_default_values()[0].to_string_lossy());
        let words = schema::one_of_words(choices.iter().map(|choice| choice.get_name()));
        return words.default(Some(default.unwrap_or_else(of_flag))).into();
    }
    if matches!(flag.get_action(), clap::ArgAction::Append) {
        return schema::array_of(schema::string()).into();
    }
    let parsed_as = flag.get_value_parser().type_id();
    let not_negative = |kind| schema::of_type(kind).minimum(Some(0));
    let or_word = |number, word| {
        OneOfBuilder::new()
            .item(number)
            .item(schema::one_of_words([word]))
    };
    let number = if parsed_as == TypeId::of::<Threshold>() {
        return or_word(not_negative(Type::Number), "auto")
            .default(default)
            .into();
    } else if parsed_as == TypeId::of::<f64>() {
        not_negative(Type::Number)
    } else if parsed_as == TypeId::of::<u32>() {
        not_negative(Type::Integer)
    } else {
        return schema::string().default(default).into();
    };
    match default {
        Some(_) => number.default(default).into(),
        None => or_word(number, UNSET).into(),
    }
}

pub fn label_parameter(meaning: &str) -> Parameter {
    let label = schema::string()
        .pattern(Some("^[^=]+="))
        .max_length(Some(MAX_LABEL_BYTES));
    parameter(
        "label",
        &format!("{meaning}, as `key=value`; repeat it for more"),
        schema::array_of(label),
    )
}
