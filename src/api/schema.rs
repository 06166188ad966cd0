//! The parts of the API's description that no Rust type gives.

use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa::openapi::schema::{ArrayBuilder, KnownFormat, ObjectBuilder, SchemaFormat, Type};
use utoipa::openapi::{RefOr, Required, Schema};
use utoipa::{PartialSchema, ToSchema};

pub fn of_type(kind: Type) -> ObjectBuilder {
    ObjectBuilder::new().schema_type(kind)
}

pub fn string() -> ObjectBuilder {
    of_type(Type::String)
}

pub fn one_of_words<'a>(words: impl IntoIterator<Item = &'a str>) -> ObjectBuilder {
    string().enum_values(Some(words))
}

pub fn job_id() -> ObjectBuilder {
    string().format(Some(SchemaFormat::Custom("uuid".into())))
}

pub fn array_of(item: ObjectBuilder) -> ArrayBuilder {
    ArrayBuilder::new().items(item)
}

fn bytes() -> ObjectBuilder {
    string().format(Some(SchemaFormat::KnownFormat(KnownFormat::Binary)))
}

fn object(description: &str) -> ObjectBuilder {
    of_type(Type::Object).description(Some(description))
}

/// An optional one, in the query.
pub fn parameter(name: &str, description: &str, schema: impl Into<RefOr<Schema>>) -> Parameter {
    Parameter::builder()
        .name(name)
        .parameter_in(ParameterIn::Query)
        .required(Required::False)
        .description(Some(description))
        .schema(Some(schema))
        .build()
}

/// Types that stand for a body in the description alone.
macro_rules! bodies {
    ($($name:ident = $schema:expr;)*) => {$(
        pub enum $name {}

        impl ToSchema for $name {}

        impl PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                $schema.into()
            }
        }
    )*};
}

bodies! {
    FileBytes = bytes();
    Files = object("Every part is a file, whatever its field is called").property("file", array_of(bytes()));
    JsonObject = object("docs/results.md has the keys");
    YamlObject = object("As LLVM's own tools read and write it");
}
