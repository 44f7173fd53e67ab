"""Both models. Importing this package registers them with the Auto classes and with `pipeline`.

The files beside this one are saved with the weights, so they import only their siblings.
"""

from transformers import AutoConfig, AutoModel
from transformers.pipelines import PIPELINE_REGISTRY

from .configuration_bagre import BagREConfig
from .configuration_bootstrapnet import BootstrapNetConfig
from .modeling_bagre import BagREForRelationClassification
from .modeling_bootstrapnet import BootstrapNetForSetExpansion
from .pipeline_bagre import BagRelationClassificationPipeline
from .pipeline_bootstrapnet import EntitySetExpansionPipeline
from .pretrained import PIPELINES, BootNREConfig, BootNREModel, BootNREPipeline

__all__ = [
    "BagREConfig",
    "BagREForRelationClassification",
    "BagRelationClassificationPipeline",
    "BootstrapNetConfig",
    "BootstrapNetForSetExpansion",
    "EntitySetExpansionPipeline",
]


def _register(config: type[BootNREConfig], model: type[BootNREModel], pipeline: type[BootNREPipeline]) -> None:
    AutoConfig.register(config.model_type, config)
    AutoModel.register(config, model)
    task, _ = PIPELINES[config.model_type]
    PIPELINE_REGISTRY.register_pipeline(task, pipeline, pt_model=AutoModel)


_register(BagREConfig, BagREForRelationClassification, BagRelationClassificationPipeline)
_register(BootstrapNetConfig, BootstrapNetForSetExpansion, EntitySetExpansionPipeline)
