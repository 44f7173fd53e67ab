"""Tables 6 and 7 of Ye and Ling (2019): the attention within one group of bags, and across all groups.

python scripts/attention_tables.py MODEL nyt10 --relation /location/location/contains
"""

import argparse
import sys

import polars as pl
import torch

from hf_bootnre.messages import InputError
from hf_bootnre.models.configuration_bagre import NA
from hf_bootnre.relations.bags import read_bags
from hf_bootnre.relations.batches import draw_groups
from hf_bootnre.relations.loaders import resolve
from hf_bootnre.relations.packed_bags import PackedBags, load_model

GROUP_SIZE = 5
LARGE_BAG = 5


@torch.no_grad()
def measure_attention(model_source: str, source: str, split: str, seed: int) -> pl.DataFrame:
    """A row for each sentence of each full group, with its own and its bag's weight for the group's relation."""
    model, data = load_model(model_source), read_bags(resolve(source, split))
    packed, labels = PackedBags.pack(data, model), model.config.labels
    bags, targets = data.truth(labels)[packed.pairs].nonzero().unbind(1)
    size = model.config.group_size if model.config.group_size > 1 else GROUP_SIZE
    torch.manual_seed(seed)
    parts = []
    for number, members in enumerate(draw_groups(targets, size)):
        target = int(targets[members[0]])
        if len(members) < size or labels[target] == NA:
            continue
        group = packed.select(bags[members])
        inputs = group.inputs() | {"group_sizes": torch.tensor([size])}
        output = model(**{name: tensor.to(model.device) for name, tensor in inputs.items()})
        parts.append(
            data.sentences[group.members.numpy()].with_columns(
                group=number,
                relation=pl.lit(labels[target]),
                intra=output.weights[:, target].cpu().numpy(),
                inter=output.bag_weights[:, target].cpu().repeat_interleave(group.sizes).numpy(),
            )
        )
    if not parts:
        raise InputError(f"No relation of the model has {size} pairs in {data.name}, so there is no group to show.")
    return pl.concat(parts).join(data.pairs.with_row_index("bag"), on="bag", maintain_order="left")


def case_study(rows: pl.DataFrame, relation: str | None) -> str:
    """Table 6, for the first group of 6 to 12 sentences, which is short and still has a bag of several."""
    if relation is not None and (rows := rows.filter(relation=relation)).is_empty():
        raise InputError(f"No full group has the relation {relation}. Choose another --relation.")
    group = min(rows.partition_by("group"), key=lambda group: max(6 - len(group), len(group) - 12, 0))
    lines = [f"## Table 6: a group of {group['relation'][0]}", ""]
    lines += ["| Head | Tail | Sentence | Intra-bag weight | Inter-bag weight |", "|---|---|---|---|---|"]
    for *cells, intra, inter in group.select("head", "tail", "text", "intra", "inter").iter_rows():
        text = " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells)
        lines.append(f"| {text} | {intra:.2f} | {inter:.2f} |")
    return "\n".join(lines)


def distribution(rows: pl.DataFrame) -> str:
    """Table 7."""
    bags = rows.group_by("group", "bag").agg(pl.first("inter"), size=pl.len().clip(upper_bound=LARGE_BAG))
    sizes = bags.group_by("size").agg(pl.len(), mean=pl.mean("inter"), deviation=pl.std("inter", ddof=0)).sort("size")
    lines = [
        "## Table 7: inter-bag weights by the size of the bag",
        "",
        "| Sentences | Bags | Weight |",
        "|---|---|---|",
    ]
    for size, count, mean, deviation in sizes.iter_rows():
        lines.append(f"| {'≥ ' if size == LARGE_BAG else ''}{size} | {count} | {mean:.3f} ± {deviation:.3f} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="a folder or a Hub id")
    parser.add_argument("bags", help="a file or folder of bags, or nyt10 or nyt10m")
    parser.add_argument("--split", default="train", choices=["train", "test"], help="of a folder or a benchmark")
    parser.add_argument("--relation", help="the relation of Table 6")
    parser.add_argument("--seed", type=int, default=0, help="draws the groups")
    options = parser.parse_args()
    rows = measure_attention(options.model, options.bags, options.split, options.seed)
    print(case_study(rows, options.relation), distribution(rows), sep="\n\n")


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
