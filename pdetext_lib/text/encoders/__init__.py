"""Text encoders, by name."""

from pdetext_lib.text.encoders.encoder import Encoder
from pdetext_lib.text.encoders.frozen import Llm, Sentence, Tokenizer
from pdetext_lib.text.encoders.values import Numeric, Parameters

ENCODERS: dict[str, type[Encoder]] = {
    "none": Encoder,
    "sentence": Sentence,
    "llm": Llm,
    "tokenizer": Tokenizer,
    "numeric": Numeric,
    "parameters": Parameters,
}
