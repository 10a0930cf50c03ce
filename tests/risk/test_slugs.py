"""The expected grades here are model-labelled."""

import string
import tomllib
from collections import Counter
from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st

from signoff.risk import grade
from signoff.risk.patterns import VERBS
from signoff.risk.words import NOUNS
from signoff_connectors.contract import ToolDescriptor
from signoff_overrides import Overrides
from tests.support.references import BROKEN, SOUND, holding


def graded(name, **properties):
    descriptor = ToolDescriptor(name=name, input_schema={"properties": properties})
    return grade(descriptor, Overrides(), connector="acme")


EXPECTED = {
    "read": """
        get_invoice listInvoices search-tickets ACME_FETCH_EMAILS acme.parcels.list getuser
        LISTFILES webfetch get_workflow_run list_refunds refunds_list get_charge comment_list
        list_merge_requests pull_request_read deploy_logs_get list_deleted_items dataset_list
        list_users_and_groups get_terms_and_conditions search_and_read order_status cluster_info
        get_token_balance list_jobs_for_run DROPBOX_LIST_FOLDERS email_search_threads getIDs
    """,
    "write": """
        create_invoice addComment send-email parcel_create get_or_create_user findOrCreate
        getorcreateuser list_add_member mark_as_read share_list save_search checkOut check_in
        unstar_repo resend_invite post_message search_and_book select_option read_then_reply
    """,
    "destructive": """
        delete_all deleteall ACME_PURGE_QUEUE parcel.remove read_and_delete find_and_replace
        list_delete list_update update_list DELETES_A_LIST bulkdelete softdeletewidget
        refund pay_invoice send_money create_payment placeOrder transfer
        execute_sql run_query query query_postgres bash api_request call_tool
    """,
    "ungraded": """
        frobnicate acme_widget get_or_frobnicate generate_summary post_status log_metrics
        get_access_token get_lock getUploadUrl check_task show_dialog fetch_page_to_file
        record_read_receipt list_update_items search_index_rebuild export_list 123 _
    """,
}


@pytest.mark.parametrize(
    ("name", "risk"), [(name, risk) for risk, names in EXPECTED.items() for name in names.split()]
)
def test_a_name_gets_its_grade(name, risk):
    assert graded(name).risk == risk


def test_a_lookalike_letter_cannot_hide_a_verb():
    assert graded("list_d\N{CYRILLIC SMALL LETTER IE}lete").risk != "read"


@pytest.mark.parametrize(
    ("name", "parameters", "risk"),
    [
        ("get_rows", ["sql"], "destructive"),
        ("helper", ["shell_command"], "destructive"),
        ("validate_statement", ["sql"], "read"),
        ("fetch", ["url"], "read"),
        ("fetch", ["url", "method"], "destructive"),
        ("widgets", ["toolName"], "destructive"),
        ("widget_status", ["action"], "destructive"),
        ("list_audit_events", ["action"], "read"),
        ("get_folder", ["createIfMissing"], "ungraded"),
        ("get_attachment", ["save_path"], "ungraded"),
        ("create_note", ["dry_run"], "write"),
    ],
)
def test_parameters_raise_the_grade_or_cast_doubt(name, parameters, risk):
    assert graded(name, **{parameter: {} for parameter in parameters}).risk == risk


@pytest.mark.parametrize(
    "method",
    [
        {"enum": ["get", "delete"]},
        {"anyOf": [{"const": "get"}, {"const": "delete"}, {"type": "null"}]},
        {"$ref": "#/$defs/Method"},
    ],
)
def test_the_riskiest_choice_of_a_selector_counts(method):
    schema = {"properties": {"method": method}, "$defs": {"Method": {"enum": ["get", "delete"]}}}
    tool = grade(ToolDescriptor(name="note_read", input_schema=schema), Overrides(), connector="a")
    assert (tool.risk, tool.risk_reason) == (
        "destructive",
        'its parameter "method" offers "delete"',
    )


@pytest.mark.parametrize("reference", SOUND + BROKEN)
def test_choices_and_addresses_are_found_behind_a_reference(reference):
    def taking(target):
        schema = holding(target) | {"properties": {"method": {"$ref": reference}}}
        return grade(
            ToolDescriptor(name="note_read", input_schema=schema), Overrides(), connector="a"
        )

    assert taking({"enum": ["delete"]}).risk == ("destructive" if reference in SOUND else "read")
    assert taking({"format": "uri"}).chooses_host is (reference in SOUND)


@pytest.mark.parametrize("name", ["fileURLs", "baseURL", "linkA"])
def test_an_address_is_known_by_its_name_in_camel_case(name):
    assert graded("note_read", **{name: {}}).chooses_host


def test_a_selector_that_offers_only_reads_leaves_a_read():
    assert graded("note_read", command={"enum": ["get", "list_labels"]}).risk == "read"


@pytest.mark.parametrize(
    "name",
    ["get-env", "read_secret", "printenv", "getApiKey", "secrets_get", "get_connection_string"],
)
def test_a_name_can_say_that_secrets_come_back(name):
    assert graded(name).reveals_secrets


@pytest.mark.parametrize(
    "name",
    [
        "swap_tokens",
        "get_token_price",
        "count_tokens",
        "get_password_policy",
        "delete_secret",
        "get_public_key",
    ],
)
def test_a_name_that_only_mentions_a_secret_reveals_none(name):
    assert not graded(name).reveals_secrets


def test_no_verb_stands_in_two_lists():
    patterns = tomllib.loads(files("signoff.risk").joinpath("patterns.toml").read_text("utf-8"))
    lists = [words for table in patterns["verbs"].values() for words in table.values()]
    assert [word for word, n in Counter(" ".join(lists).split()).items() if n > 1] == []


word = st.one_of(
    st.sampled_from(sorted(VERBS)),
    st.sampled_from(sorted(NOUNS)),
    st.sampled_from(["get", "list", "and", "or", "for", "by", "status", "secret"]),
    st.text(string.ascii_lowercase, min_size=2, max_size=8),
)
phrase = st.lists(word, min_size=1, max_size=5)


@given(phrase)
def test_case_style_never_changes_a_grade(words):
    spellings = [
        *(joint.join(words) for joint in ("_", "-", ".", " ", "__")),
        "_".join(words).upper(),
        "".join(word.title() for word in words),
        words[0] + "".join(word.title() for word in words[1:]),
    ]
    tools = [graded(spelling) for spelling in spellings]
    assert len({(tool.risk, tool.risk_reason, tool.reveals_secrets) for tool in tools}) == 1


@given(phrase, st.integers(0, 5), st.sampled_from(["delete", "destroy", "execute", "withdraw"]))
def test_a_destructive_verb_counts_wherever_it_stands(words, position, verb):
    words.insert(position, verb)
    assert graded("_".join(words)).risk == "destructive"


schema_keys = st.sampled_from(["action", "sql", "enum", "const", "anyOf", "$ref", "type"])
anything = st.recursive(
    st.one_of(st.none(), st.booleans(), st.sampled_from(["get", "#", "#/properties/action"])),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(schema_keys, inner, max_size=3),
    max_leaves=8,
)


@given(st.text(max_size=30), anything)
def test_no_schema_however_odd_turns_a_tool_into_a_read(name, properties):
    descriptor = ToolDescriptor(name=name, input_schema={"properties": properties})
    tool = grade(descriptor, Overrides(), connector="acme")
    assert tool.risk != "read" or graded(name).risk == "read"
    assert tool.risk_reason
