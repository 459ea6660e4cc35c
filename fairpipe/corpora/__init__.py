"""Public and generated corpora, each read into a Dataset."""

from typing import Annotated

from pydantic import Field

from fairpipe.corpora.biographies import BiosParams, ClaqProfessionsParams, FindSurgeonNurseParams
from fairpipe.corpora.census import AcsIncomeParams, AdultParams
from fairpipe.corpora.davidson import DavidsonParams
from fairpipe.corpora.generated import GeneratedBiographiesParams, GeneratedTweetsParams
from fairpipe.corpora.happy import HappyAgeParams, HappyParams
from fairpipe.corpora.moji import MojiFeaturesParams, MojiTextParams
from fairpipe.corpora.sentiment140 import Sentiment140Params
from fairpipe.corpora.table import TableParams
from fairpipe.corpora.twitteraae import TwitterAaeParams

# Every member has `downloads()` and `build()`.
CorpusParams = Annotated[
    GeneratedTweetsParams
    | GeneratedBiographiesParams
    | Sentiment140Params
    | FindSurgeonNurseParams
    | ClaqProfessionsParams
    | MojiFeaturesParams
    | MojiTextParams
    | TwitterAaeParams
    | BiosParams
    | DavidsonParams
    | HappyParams
    | HappyAgeParams
    | AdultParams
    | AcsIncomeParams
    | TableParams,
    Field(discriminator="kind"),
]

__all__ = ["CorpusParams"]
