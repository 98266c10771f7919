from app.upstream.caller import Caller


def test_a_named_client_is_one_client_with_any_of_its_keys():
    callers = [Caller("ann", key="first"), Caller("ann", key="second", vendor_key="own")]
    assert len({caller.identity for caller in callers}) == 1


def test_a_nameless_key_cannot_become_several_clients_by_showing_vendor_keys():
    assert Caller(key="k", vendor_key="a").identity == Caller(key="k", vendor_key="b").identity


def test_names_keys_and_vendor_keys_tell_clients_apart():
    callers = [Caller(), Caller("anonymous"), Caller("a"), Caller(key="a"), Caller(vendor_key="b")]
    assert len({caller.identity for caller in callers}) == len(callers)


def test_an_identity_holds_no_key():
    assert "secret" not in Caller(key="secret").identity + Caller(vendor_key="secret").identity
