//! `POST /audio/transcriptions`.

use std::io::Cursor;
use std::time::Duration;

use async_trait::async_trait;
use papercup_audio::{Audio, SampleRate};
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;

use super::SpeechServer;
use crate::job::Job;
use crate::language::Language;
use crate::recording::speech_samples;
use crate::sound_tags::has_words;
use crate::{
    Hints, ReplyLanguage, Result, SpeechError, Transcriber, Transcript, transcribe_recording,
};

/// OpenAI refuses less.
const MIN_AUDIO: Duration = Duration::from_millis(100);
/// Anything longer goes in parts, far below the limit of 25 MB.
const MAX_AUDIO: Duration = Duration::from_secs(60);
/// Whisper reads the last 224 tokens of a prompt, and the likeliest names are the first.
const MAX_PROMPT: usize = 500;

/// A [`Transcriber`] on a server.
#[derive(Debug, Clone)]
pub struct RemoteTranscriber {
    server: SpeechServer,
    model: String,
    language: Option<String>,
}

impl RemoteTranscriber {
    /// Asks `server` for one of its models.
    pub fn new(server: SpeechServer, model: impl Into<String>) -> Self {
        Self { server, model: model.into(), language: None }
    }

    /// Fixes the language, by its code. By default the server detects it.
    #[must_use]
    pub fn with_language(self, code: impl Into<String>) -> Self {
        Self { language: Some(code.into()), ..self }
    }

    fn fields<'a>(&'a self, prompt: &'a str) -> Vec<(&'static str, &'a str)> {
        let mut fields = vec![("model", self.model.as_str()), ("response_format", "json")];
        let takes_a_list = self.model.starts_with("gpt-transcribe");
        let name = if takes_a_list { "languages[]" } else { "language" };
        fields.extend(self.language.as_deref().map(|code| (name, code)));
        fields.extend((!prompt.is_empty()).then_some(("prompt", prompt)));
        fields
    }
}

#[async_trait]
impl Transcriber for RemoteTranscriber {
    async fn transcribe_with(&self, audio: Audio, hints: &Hints) -> Result<Transcript> {
        let (server, duration) = (&self.server, audio.duration());
        if duration < MIN_AUDIO {
            return Ok(Transcript::default());
        } else if duration > MAX_AUDIO {
            return transcribe_recording(self, audio).await;
        }
        let wav = Job::run(|_| wav(&speech_samples(audio)).map_err(SpeechError::engine)).await?;
        let (kind, body) = form(&self.fields(&prompt(&hints.names)), &wav);
        let request = server.request(Method::POST, "audio/transcriptions");
        let request = request.header(CONTENT_TYPE, kind).body(body);
        let ask = async { server.json(server.send(request).await?).await };
        let answer = server.within(duration / 2, ask).await?;

        let text =
            answer["text"].as_str().ok_or_else(|| server.failure("its answer has no text"))?;
        if !has_words(text) {
            return Ok(Transcript::default());
        }
        let text = text.trim();
        // Most servers do not say, and then the words have to tell.
        let told = answer["languages"][0]["code"].as_str().or(answer["language"].as_str());
        let told = self.language.as_deref().or(told).and_then(Language::named).map(|it| it.code);
        let language = told.or_else(|| ReplyLanguage::new(hints.language.as_deref()).follow(text));
        let language = language.map(Into::into);
        Ok(Transcript { text: text.into(), language, may_be_cut_off: false })
    }
}

fn prompt(names: &[String]) -> String {
    let mut len = 0;
    let fits = |name: &&String| {
        len += name.len() + 2;
        len <= MAX_PROMPT
    };
    names.iter().take_while(fits).map(String::as_str).collect::<Vec<_>>().join(", ")
}

fn wav(samples: &[f32]) -> hound::Result<Vec<u8>> {
    let format = hound::WavSpec {
        channels: 1,
        sample_rate: SampleRate::SPEECH.hz(),
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    let mut file = Cursor::new(Vec::new());
    let mut writer = hound::WavWriter::new(&mut file, format)?;
    samples.iter().try_for_each(|sample| writer.write_sample((sample * 32768.0) as i16))?;
    writer.finalize()?;
    Ok(file.into_inner())
}

/// The content type and body of a form with these fields and the file.
fn form(fields: &[(&str, &str)], wav: &[u8]) -> (String, Vec<u8>) {
    let boundary = uuid::Uuid::new_v4().simple();
    let part = |name| format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"");
    let mut head: String =
        fields.iter().map(|(name, value)| format!("{}\r\n\r\n{value}\r\n", part(name))).collect();
    head += &part(&"file");
    head += "; filename=\"speech.wav\"\r\nContent-Type: audio/wav\r\n\r\n";
    let body = [head.as_bytes(), wav, format!("\r\n--{boundary}--\r\n").as_bytes()].concat();
    (format!("multipart/form-data; boundary={boundary}"), body)
}
