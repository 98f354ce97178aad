"""An encoder as the plain values of model.pt's `schema`, and the earlier versions of those."""

import dataclasses
import json

from ..base.report import Json
from ..data.encoder import Encoder
from ..data.pixels import ImageEncoder
from ..data.tables.encoder import TableEncoder
from ..data.tables.kinds import KINDS, Category, Kind, Number
from ..data.tables.roles import Roles, Trained

KINDS_BY_NAME = {kind.__name__.lower(): kind for kind in KINDS}
IMAGE_FIELDS = [field.name for field in dataclasses.fields(ImageEncoder) if field.name != "shape"]


def of(encoder: Encoder) -> Json:
    schema = {name: getattr(encoder, name) for name in ("shape", "classes", "numbered", "pixels")}
    schema |= {name: getattr(encoder.images, name, None) for name in IMAGE_FIELDS}
    schema |= {"columns": encoder.columns, "fills": None, "categories": {}, "kinds": None}
    if table := encoder.table:
        kinds = [{"kind": type(kind).__name__.lower(), **vars(kind)} for kind in table.kinds]
        columns = table.columns
        schema |= {
            "fills": table.fills,
            "categories": table.categories,
            "kinds": json.dumps(kinds),  # as text, since torch.load is slow on many small values
            "label": columns.label_name,
            "id": columns.id_name,
            "layout": columns.places and vars(columns.places),
            "encoding": table.encoding,
            "read_by_older_rules": table.read_by_older_rules,
        }
    return schema


def encoder(schema: Json) -> Encoder:
    shape, table, images = tuple(schema["shape"]), None, None
    if schema["pixels"]:
        images = ImageEncoder(shape, **{name: schema[name] for name in IMAGE_FIELDS})
    if schema["kinds"]:
        kinds = [KINDS_BY_NAME[kind.pop("kind")](**kind) for kind in json.loads(schema["kinds"])]
        places = Roles(**schema["layout"]) if schema["layout"] else None
        columns = Trained(len(kinds), schema["columns"], schema["label"], schema["id"], places)
        table = TableEncoder(columns, kinds, schema["encoding"], schema["read_by_older_rules"])
    return Encoder(shape, schema["classes"], schema["numbered"], table, images)


def from_version_1(state: Json) -> Json:
    """Version 1 encoded nothing, and did not record its pixels' unit."""
    old = state["schema"]
    fills = None
    if not old["pixels"] and len(old["shape"]) == 1:
        fills = state["mean"].tolist()
    elif old["columns"]:
        fills = [0.0] * len(old["columns"])
    return old | {"fills": fills, "categories": {}, "layout": None, "unit": None, "contrast": 1.0}


def from_version_2(state: Json) -> Json:
    """Version 2 knew numbers and categories, and had one scale for each type of deep picture."""
    old, table = state["schema"], None
    if old["fills"]:
        layout = dict(old["layout"] or {})
        id_name = layout.pop("id_name", None) or None
        places = Roles(**layout) if layout else None
        columns = Trained(len(old["fills"]), old["columns"], old["label"], id_name, places)
        table = TableEncoder(columns, _kinds_of_version_2(state), read_by_older_rules=True)
    images = None
    if old["pixels"]:
        levels = {"I": [0, 65535], "F": [0.499, 255.499]}  # floats were rounded down
        known = {name: old[name] for name in IMAGE_FIELDS if name in old}
        images = ImageEncoder(old["shape"], levels=levels, **known)
    return of(Encoder(old["shape"], old["classes"], old["numbered"], table, images))


def _kinds_of_version_2(state: Json) -> list[Kind]:
    old, kinds = state["schema"], list[Kind]()
    from_a_workbook = state["origin"]["data"].lower().endswith(".xlsx")
    for k, fill in enumerate(old["fills"]):
        if k in old["categories"]:
            kinds.append(Category(old["categories"][k]))
        else:
            # It read a workbook's 95% as 0.95, so such a run has learnt shares.
            kinds.append(Number(fill, shares=from_a_workbook and abs(fill) <= 1))
    return kinds
