use std::pin::Pin;

use papercup_backend::{Tool, ToolError, ToolSpec, async_trait};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

type Call = Pin<Box<dyn Future<Output = Result<String, ToolError>> + Send>>;
type ErrorHandler = Box<dyn Fn(&ToolError) -> String + Send + Sync>;

/// A [`Tool`] made of an async function with one typed argument.
pub struct FunctionTool {
    spec: ToolSpec,
    function: Box<dyn Fn(Value) -> Result<Call, ToolError> + Send + Sync>,
    on_error: Option<ErrorHandler>,
}

impl FunctionTool {
    /// `Arguments` must be a struct. The doc comments on its fields describe them to the model.
    pub fn new<Arguments, Output>(
        name: impl Into<String>,
        description: impl Into<String>,
        function: impl Fn(Arguments) -> Output + Send + Sync + 'static,
    ) -> Self
    where
        Arguments: DeserializeOwned + JsonSchema,
        Output: Future<Output = Result<String, ToolError>> + Send + 'static,
    {
        Self {
            spec: ToolSpec::new(name, description, schema::<Arguments>()),
            function: Box::new(move |input| Ok(Box::pin(function(parse(input)?)))),
            on_error: None,
        }
    }

    /// Has the user asked before each call.
    #[must_use]
    pub fn needing_approval(mut self) -> Self {
        self.spec.needs_approval = true;
        self
    }

    /// Words this tool's exceptions for the model, in place of the session's formatter.
    #[must_use]
    pub fn on_error(mut self, word: impl Fn(&ToolError) -> String + Send + Sync + 'static) -> Self {
        self.on_error = Some(Box::new(word));
        self
    }
}

#[async_trait]
impl Tool for FunctionTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, input: Value) -> Result<String, ToolError> {
        (self.function)(input)?.await
    }

    fn explain(&self, error: &ToolError) -> Option<String> {
        self.on_error.as_ref().map(|word| word(error))
    }
}

pub(crate) fn parse<Arguments: DeserializeOwned>(input: Value) -> Result<Arguments, ToolError> {
    serde_json::from_value(input)
        .map_err(|error| ToolError::BadRequest(format!("invalid arguments: {error}")))
}

/// A schema in the plain form that every provider takes: no references, and always `properties`.
pub(crate) fn schema<Arguments: JsonSchema>() -> Value {
    let mut settings = SchemaSettings::draft2020_12();
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<Arguments>();
    schema.remove("title");
    schema.ensure_object().entry("properties").or_insert_with(|| json!({}));
    schema.to_value()
}
