"""The forms of `$ref`, for each reader of schemas."""

SOUND = [
    *("#/$defs/a%20b", "#/$defs/a~1b~0", "#/$defs/g/properties/f", "#/$defs/g/anyOf/1"),
    *("#/target", "https://a.example/tool.json#/target", "tool.json#/target"),
    "./tool.json#/target",
]
BROKEN = [
    *("#/$defs/missing", "#/$defs/g/anyOf/2", "#/$defs/g/anyOf/-1", "#/$id", "#/$id/0"),
    *("#/$defs/loop", "other.json#/target", "ol.json#/target", "#anchor/target", 7),
]


def holding(target):
    """A schema in which each of `SOUND` leads to `target`, and none of `BROKEN` does."""
    group = {"properties": {"f": target}, "anyOf": [{}, target]}
    loop = {"$ref": "#/$defs/loop"}
    definitions = {"a b": target, "a/b~": target, "g": group, "loop": loop}
    return {"$id": "https://a.example/tool.json#", "$defs": definitions, "target": target}
