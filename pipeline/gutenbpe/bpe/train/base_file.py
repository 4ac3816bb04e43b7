"""Reads the tokenizer that the `base` option names."""

from gutenbpe.bpe import formats
from gutenbpe.bpe.formats.reach import is_text
from gutenbpe.bpe.model import Model
from gutenbpe.bpe.pretokenize import patterns
from gutenbpe.bpe.train.options import TrainOptions
from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.common.files import StrPath


def load_base(path: StrPath, options: TrainOptions) -> Model:
    """A file of ranks states no pattern and no normalizer, and so takes those of the options."""
    try:
        return formats.load(path)
    except GutenbpeError:  # any other fault is raised again
        base = formats.load(path, pattern=options.pattern, normalizer=options.normalizer)
    if options.pattern == TrainOptions.pattern:
        _check_default_fits(path, base)
        warn(
            f"the base {path} states no pattern, so text is cut by {options.pattern}; "
            "set the pattern if its model was trained with another"
        )
    return base


def _check_default_fits(path: StrPath, base: Model) -> None:
    """A vocabulary has next to no tokens that the pattern it was trained with would cut in two."""
    import regex

    texts = [token.decode() for token in base.tokens.values() if is_text(token)]

    def cut_by(name: str) -> int:
        return list(map(regex.compile(patterns.BUILT_IN[name]).fullmatch, texts)).count(None)

    cut = cut_by(TrainOptions.pattern)
    for name in ("gpt2", "o200k") if cut else ():
        if 10 * cut_by(name) < cut:
            raise GutenbpeError(
                f"the base {path} states no pattern, and the default, {TrainOptions.pattern}, "
                f"would cut {cut:,} of its tokens in two; set the pattern that its model was "
                f"trained with, which seems to be {name}"
            )
