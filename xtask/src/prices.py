"""Prints the model catalog's snapshot: models and their list prices, from genai-prices."""

import datetime
import json
import re
from collections.abc import Iterator

from genai_prices.data import providers
from genai_prices.types import ClauseEquals, ClauseOr, ClauseStartsWith, MatchLogic, ModelInfo, ModelPrice

# The models that `papercup models` offers. The others are there for their price alone.
OFFERED = {
    "anthropic": r"claude-[a-z]+-(4-[5-9]|[5-9])",
    "google": r"gemini-[3-9]",
    "openai": r"gpt-[5-9]",
    "deepseek": r"deepseek-(flash|pro)$",
    "fireworks": None,
    "groq": None,
    "together": None,
}
NOT_FOR_CHAT = r"image|live|tts|transcribe|search|healthcare|law|cyber|rosalind"
FOR_SPEECH = r"realtime|tts|transcribe|whisper"
TEXT_UNITS = {unit: f"{unit}_mtok" for unit in ("input", "output", "cache_read", "cache_write")}
SPEECH_UNITS = {
    "text_input": "input_mtok",
    "text_cache_read": "cache_read_mtok",
    "text_output": "output_mtok",
    "audio_input": "input_audio_mtok",
    "audio_cache_read": "cache_audio_read_mtok",
    "audio_output": "output_audio_mtok",
    "audio_hour": "audio_hours",
    "million_characters": "input_mchars",
}

Row = dict[str, object]


def clauses(match: MatchLogic) -> Iterator[MatchLogic]:
    if isinstance(match, ClauseOr):
        for clause in match.or_:
            yield from clauses(clause)
    else:
        yield match


def names(provider: str, model: ModelInfo) -> Row:
    found = list(clauses(model.match))
    aliases = {it.equals for it in found if isinstance(it, ClauseEquals)} - {model.id}
    prefixes = {it.starts_with for it in found if isinstance(it, ClauseStartsWith)}
    return {"provider": provider, "id": model.id, "aliases": sorted(aliases), "prefixes": sorted(prefixes)}


def rates(price: ModelPrice, units: dict[str, str], is_long: bool = False) -> dict[str, float]:
    def rate(value: object) -> float:
        tiers = getattr(value, "tiers", None)
        return float(str(tiers[-1].price if tiers and is_long else getattr(value, "base", value)))

    return {unit: rate(value) for unit, key in units.items() if (value := vars(price).get(key)) is not None}


def text_row(provider: str, model: ModelInfo, now: datetime.datetime) -> Row | None:
    # A price that changes with the time of day is taken at its highest.
    over_a_week = [model.get_prices(now + datetime.timedelta(hours=hours)) for hours in range(7 * 24)]
    inputs = [rates(price, TEXT_UNITS).get("input", 0) for price in over_a_week]
    price = over_a_week[inputs.index(max(inputs))]
    usual = rates(price, TEXT_UNITS)
    if "input" not in usual or "output" not in usual:
        return None
    family = OFFERED[provider]
    is_offered = family and re.match(family, model.id) and not re.search(NOT_FOR_CHAT, model.id)
    row = names(provider, model) | {
        "price": usual,
        "is_offered": bool(is_offered and not model.deprecated),
        "varies": min(inputs) != max(inputs),
    }
    if tiers := getattr(price.input_mtok, "tiers", None):
        row["long_prompt"] = {"above": tiers[-1].start, "price": rates(price, TEXT_UNITS, is_long=True)}
    return row


def lines(rows: list[Row]) -> str:
    return ",\n".join(json.dumps({key: value for key, value in row.items() if value}) for row in rows)


def main() -> None:
    now = datetime.datetime.now(datetime.UTC)
    text: list[Row] = []
    speech: list[Row] = []
    for provider in (it for it in providers if it.id in OFFERED):
        for model in provider.models:
            if re.search(FOR_SPEECH, model.id):
                if provider.id != "google" and (price := rates(model.get_prices(now), SPEECH_UNITS)):
                    speech.append(names(provider.id, model) | {"price": price})
            elif row := text_row(provider.id, model, now):
                text.append(row)
    print(f'{{"text": [\n{lines(text)}\n], "speech": [\n{lines(speech)}\n]}}')


main()
