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
from .pretrained import PIPELINES

__all__ = [
    "BagREConfig",
    "BagREForRelationClassification",
    "BagRelationClassificationPipeline",
    "BootstrapNetConfig",
    "BootstrapNetForSetExpansion",
    "EntitySetExpansionPipeline",
]

for _config, _model, _pipeline in [
    (BagREConfig, BagREForRelationClassification, BagRelationClassificationPipeline),
    (BootstrapNetConfig, BootstrapNetForSetExpansion, EntitySetExpansionPipeline),
]:
    AutoConfig.register(_config.model_type, _config)
    AutoModel.register(_config, _model)
    PIPELINE_REGISTRY.register_pipeline(PIPELINES[_config.model_type][0], _pipeline, pt_model=AutoModel)
