import hashlib
import re
import string

from hypothesis import given
from hypothesis import strategies as st

from signoff_connectors.names import name_start, tool_name

ALLOWED = string.ascii_letters + string.digits + "_-"
texts = st.text(st.sampled_from(ALLOWED + "___./ ") | st.characters(), max_size=80)


def spelt_out(prefix, raw):
    """Vendo's rule, step by step."""
    name = "".join(c if c in ALLOWED else "_" for c in f"{prefix.lower()}_{raw}")
    while "__" in name:
        name = name.replace("__", "_")
    if len(name) > 64:
        return f"{name[:57]}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"
    return name


def test_the_prefix_is_lowered_and_the_raw_name_keeps_its_case():
    assert tool_name("mcp_Files", "read.file") == "mcp_files_read_file"
    assert tool_name("GMAIL", "GMAIL_SEND_EMAIL") == "gmail_GMAIL_SEND_EMAIL"


@given(texts, texts)
def test_every_name_follows_vendos_rule_and_suits_a_model_provider(prefix, raw):
    name = tool_name(prefix, raw)
    assert name == spelt_out(prefix, raw)
    assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name)


@given(texts, texts)
def test_a_connector_can_recognise_its_own_names(prefix, raw):
    assert tool_name(prefix, raw).startswith(name_start(prefix))


def test_long_names_that_differ_only_at_the_end_stay_apart():
    assert tool_name("a", "x" * 62) == "a_" + "x" * 62
    assert tool_name("a", "x" * 62 + "1") != tool_name("a", "x" * 62 + "2")
