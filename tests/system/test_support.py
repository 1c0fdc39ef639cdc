"""Keeps docs/support.md true. A call that libdpm overlooks would succeed on a stand-in, with a wrong answer."""
import re
from fnmatch import fnmatchcase

import pytest

from harness import ROOT
from mpi_header import compile_with, declared_calls, exported_symbols, includes

HANDLE = re.compile(r"\bMPIO?_(Comm|Group|Request|Message|Win|File)\b")
IMPLEMENTED, NATIVE, REFUSED = "Implemented", "Served by the native MPI", "Refused"


def listed_calls():
    """(heading, whether it is on all hosts, name or pattern) for each entry of the tables."""
    for section in (ROOT / "docs/support.md").read_text().split("\n## "):
        heading = section.partition("\n")[0]
        for hosts, cell in re.findall(r"\| (all|some) \| (.*) \|$", section, re.M):
            yield from ((heading, hosts == "all", name) for name in re.findall(r"`(.*?)`", cell))


LISTED = list(listed_calls())


def listing_of(call):
    """Its heading, from the entry that spells it out, or else from the patterns if they agree."""
    name = call.removesuffix("_c")
    headings = ({heading for heading, _, entry in LISTED if entry == name}
                or {heading for heading, _, entry in LISTED if fnmatchcase(name, entry)})
    return headings.pop() if len(headings) == 1 else None


@pytest.fixture
def calls(site):
    """Those that take one of the handles that libdpm hands out."""
    found = {name: parameters for name, parameters in declared_calls(site).items() if HANDLE.search(str(parameters))}
    assert len(found) > 250 and len(found["MPI_Sendrecv"]) == 12
    return found


def test_each_call_on_a_handle_is_implemented_refused_or_left_to_the_native_mpi_for_a_reason(site, calls):
    exported = exported_symbols(site)
    refusals = set(re.findall(r"\bMPIX?_\w+", (ROOT / "api/calls/refusals.cpp").read_text()))

    def treatment(call):
        if call not in exported:
            return NATIVE
        return REFUSED if call.removesuffix("_c") in refusals else IMPLEMENTED

    assert [f"{call} is {treatment(call)}" for call in calls if listing_of(call) != treatment(call)] == []


def test_what_is_listed_for_all_mpis_is_there(site):
    declared, exported = declared_calls(site), exported_symbols(site)
    assert [entry for heading, is_on_all, entry in LISTED if is_on_all and not any(
        fnmatchcase(call, entry) and (call in exported) == (heading != NATIVE) for call in declared)] == []
    assert [entry for heading, _, entry in LISTED if heading == NATIVE and "*" in entry] == []


def test_each_refusal_names_its_call(site, calls):
    ours = {"Comm": "inter", "Request": "request"}

    def argument(parameter):
        kind = HANDLE.search(parameter)
        if not kind or kind[1] not in ours:
            return "1" if parameter == "int count" else "0"
        return ("&" if re.search(r"[*[]", parameter) else "") + ours[kind[1]]

    checks = "".join(f'EXPECT_ERROR({call}({", ".join(map(argument, parameters))}), '
                     f'MPI_ERR_UNSUPPORTED_OPERATION, "{call}: ");\n'
                     for call, parameters in calls.items() if listing_of(call) == REFUSED)
    assert checks
    (site.folder / "refused.c").write_text(f"""{includes(site)}
        #include "{ROOT}/tests/system/programs/scenario.h"
        static void refused(void) {{
          if (is_child()) return;
          return_errors();
          MPI_Comm inter = spawn_self(1, "", MPI_INFO_NULL, MPI_COMM_SELF);
          MPI_Request request;
          MPI_Send_init(NULL, 0, MPI_INT, 0, 0, inter, &request);
          {checks}
        }}
        int main(int argc, char** argv) {{
          return run_scenario(argc, argv, (Scenario[]){{SCENARIO(refused), {{0}}}});
        }}""")
    compile_with(site, "mpicc", "refused.c", "-o", "refused")
    site.run(site.folder / "refused", "refused", ranks=0)


def test_the_library_exports_only_mpi_s_symbols_and_its_own_api(site):
    exported, declared = exported_symbols(site), declared_calls(site)
    own = set(re.findall(r"^int ((?:DPM|MPIX)_\w+)\(", (ROOT / "api/include/dpm.h").read_text(), re.M))
    own |= set(re.findall(r'name="(DPM_\w+)"', (ROOT / "fortran/dpm.f90").read_text()))
    in_c = exported & declared.keys() | {call for call in own if call.startswith("MPIX")}
    profiling = {f"P{call}" for call in in_c}
    assert own | profiling <= exported

    exported -= {"dpm_next_symbol", "__asan_default_options"}  # the loader's
    lower_case = {call.lower() for call in in_c}
    fortran = re.compile(r"[po]?(mpix?)r?(_\w+?)(?:_|_f|_f08_)")
    others = {symbol: fortran.fullmatch(symbol) for symbol in exported - own - in_c - profiling}
    assert [symbol for symbol, match in others.items() if not match or match[1] + match[2] not in lower_case] == []


def test_the_manual_describes_each_extension():
    page = (ROOT / "docs/extensions.md").read_text()
    names = set(re.findall(r"\bDPM_(?!H\b|Job_object|ULFM)\w+", (ROOT / "api/include/dpm.h").read_text()))
    assert set(re.findall(r"\bDPM_(?!TIMEOUT|ULFM)\w+", page)) == names
