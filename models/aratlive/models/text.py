"""The names, codes and notes that users type."""

import unicodedata

from aratlive.models.errors import InputError

NAME_CHARACTERS, NOTE_CHARACTERS = 64, 2000
_DECOMPOSED_GROWTH = 3  # a Korean syllable is three characters when it is decomposed


def clean_text(text: str, what: str, most: int = NOTE_CHARACTERS) -> str:
    too_long = InputError(f"The {what} must be at most {most} characters, with no control characters.")
    text = text.strip()
    # Normalising sorts each run of accents, in a time that grows with the square of its length.
    if len(text) > _DECOMPOSED_GROWTH * most:
        raise too_long
    text = unicodedata.normalize("NFC", text)
    allowed = "\n\r\t" if most == NOTE_CHARACTERS else ""
    if len(text) > most or any(unicodedata.category(c) == "Cc" and c not in allowed for c in text):
        raise too_long
    return text
