//! Turns a track's packets into samples.

use ropus::OpusMSDecoder;
use symphonia::core::{
    codecs::audio::{
        AudioCodecParameters, AudioDecoder, AudioDecoderOptions, well_known::CODEC_ID_OPUS,
    },
    errors::{Error, Result},
    packet::Packet,
};

use crate::SampleRate;

/// The longest Opus packet: 120 ms.
const OPUS_FRAMES: usize = 5760;

/// The sound of one packet.
pub(super) struct Decoded {
    pub(super) interleaved: Vec<f32>,
    pub(super) channels: usize,
    pub(super) rate: SampleRate,
}

pub(super) enum Decoder {
    Symphonia(Box<dyn AudioDecoder>),
    Opus {
        decoder: Box<OpusMSDecoder>,
        channels: usize,
        /// Frames of the encoder's lead-in that are still to be dropped.
        skip: usize,
    },
}

impl Decoder {
    pub(super) fn new(parameters: &AudioCodecParameters) -> Result<Self> {
        if parameters.codec == CODEC_ID_OPUS {
            let header = parameters.extra_data.as_deref();
            return (header.and_then(Self::opus)).ok_or(Error::DecodeError("bad Opus header"));
        }
        let options = AudioDecoderOptions::default().verify(true);
        let decoder = symphonia::default::get_codecs().make_audio_decoder(parameters, &options)?;
        Ok(Self::Symphonia(decoder))
    }

    /// `header` is the identification header of RFC 7845, section 5.1.
    fn opus(header: &[u8]) -> Option<Self> {
        let &[version, channels, ref skip @ ..] = header.get(8..)?.first_chunk::<4>()?;
        // MP4 has its own form of the header, which is version 0 and big-endian.
        let skip = if version == 0 { u16::from_be_bytes(*skip) } else { u16::from_le_bytes(*skip) };
        let (streams, coupled, mapping) = match header.get(18..)? {
            [0, ..] => (1, channels.checked_sub(1)?, &[0, 1][..]),
            [_, streams, coupled, mapping @ ..] => (*streams, *coupled, mapping),
            _ => return None,
        };
        let mapping = mapping.get(..channels.into())?;
        let decoder =
            OpusMSDecoder::new(48_000, channels.into(), streams.into(), coupled.into(), mapping);
        Some(Self::Opus {
            decoder: Box::new(decoder.ok()?),
            channels: channels.into(),
            skip: skip.into(),
        })
    }

    pub(super) fn decode(&mut self, packet: &Packet) -> Result<Decoded> {
        match self {
            Self::Symphonia(decoder) => {
                let decoded = decoder.decode(packet).map_err(|error| match error {
                    // A decoder reads only the packet, so the disk is not to blame.
                    Error::IoError(_) => Error::DecodeError("a frame ends too early"),
                    other => other,
                })?;
                let rate = SampleRate::new(decoded.spec().rate())
                    .ok_or(Error::Unsupported("sample rate outside 1 to 768 kHz"))?;
                let mut interleaved = Vec::<f32>::new();
                decoded.copy_to_vec_interleaved(&mut interleaved);
                if !interleaved.iter().all(|sample| sample.is_finite()) {
                    return Err(Error::DecodeError("samples that are not numbers"));
                }
                let channels = decoded.spec().channels().count().max(1);
                Ok(Decoded { interleaved, channels, rate })
            }
            Self::Opus { decoder, channels, skip } => {
                // Zeros are a valid packet, but only damage makes more than a few.
                if packet.data.len() > 8 && packet.data.iter().all(|&byte| byte == 0) {
                    return Err(Error::DecodeError("bad Opus packet"));
                }
                let mut interleaved = vec![0; OPUS_FRAMES * *channels];
                let (data, length) = (&packet.data, packet.data.len() as i32);
                let frames = decoder
                    .decode(Some(data), length, &mut interleaved, OPUS_FRAMES as i32, false)
                    .map_err(|_| Error::DecodeError("bad Opus packet"))?;
                let end = (frames as usize).saturating_sub(packet.trim_end.get() as usize);
                let start = end.min(*skip);
                *skip -= start;
                let kept = &interleaved[start * *channels..end * *channels];
                let interleaved = kept.iter().map(|&s| f32::from(s) / 32768.0).collect();
                Ok(Decoded { interleaved, channels: *channels, rate: SampleRate::FULL })
            }
        }
    }

    /// Fails if the file has a checksum of its sound, and what was decoded does not match it.
    pub(super) fn verify(&mut self) -> Result<()> {
        let Self::Symphonia(decoder) = self else {
            return Ok(());
        };
        match decoder.finalize().verify_ok {
            Some(false) => Err(Error::DecodeError("wrong checksum")),
            _ => Ok(()),
        }
    }
}
