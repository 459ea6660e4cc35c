"""Reading options that a user may have to give, since they cannot be inferred from the table."""

from dataclasses import dataclass

from fairpipe.errors import FairpipeError


@dataclass(frozen=True)
class ReadOptions:
    """Every field is a JSON value, so that a model can save how its table was read."""

    encoding: str | None = None  # for text files; None detects it
    missing: tuple[str, ...] = ()  # words that stand for an empty cell
    legacy_encoding: str = "cp1252"  # the fallback for a text file that is not Unicode

    def __post_init__(self) -> None:
        object.__setattr__(self, "missing", tuple(map(str, self.missing)))
        for name in {self.encoding, self.legacy_encoding} - {None}:
            try:
                "a".encode(str(name))
            except (LookupError, ValueError):
                raise FairpipeError(
                    f"--encoding {name!r} is not a text encoding. Give a name such as utf-8, "
                    "cp1251, latin-1, shift_jis or gb18030."
                ) from None

    def for_new_rows(self, given: "ReadOptions") -> "ReadOptions":
        """Combine a model's saved options with those `given` at prediction time.

        New rows may come in UTF-8 although the training file did not, so the saved encoding
        applies only to a file that is not Unicode.
        """
        is_legacy = self.encoding and not self.encoding.lower().startswith("u")
        legacy = self.encoding if self.encoding and is_legacy else self.legacy_encoding
        missing = tuple(dict.fromkeys(self.missing + given.missing))
        return ReadOptions(given.encoding, missing, legacy)


DEFAULT_OPTIONS = ReadOptions()
