import pytest
from support import real_data
from support.samples import K7, SWEEPS

import manchot


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "trace.csv").write_text(text)
        return tmp_path / "trace.csv"

    return write


def test_a_plain_table(file):
    path = file("slot;a;b\n1;1;0,25\n2;0;1\n")

    def read(**options):
        return manchot.read_trace(path, columns=["a", "b"], **options).free[""].tolist()

    assert read() == [[1, 0.25], [0, 1]]
    assert read(busy=True) == [[0, 0.75], [1, 0]]
    assert read(threshold=0.5) == [[0, 1], [1, 0]]
    with pytest.raises(manchot.InputError, match="levels run from 0 to 1"):
        read(threshold=-80)
    with pytest.raises(manchot.InputError, match="row 3, column 'slot': should be from 0 to 1"):
        manchot.read_trace(path, columns=["slot", "a"])


def test_k7_tells_lost_bursts_from_unsent_ones(file):
    links = manchot.read_k7(file(K7))
    assert links.names == ("11", "12")
    assert {name: rows.tolist() for name, rows in links.free.items()} == {
        "1-2": [[0.9, 0.8], [0, 0.8]],
        "1-3": [[0.4, 0], [0.5, 0]],
    }
    with pytest.raises(manchot.InputError, match="unknown link"):
        manchot.read_k7(file(K7), link="2-1")


def test_rtl_power(file):
    def read(**options):
        trace = manchot.read_rtl_power(file(SWEEPS), threshold=-20, **options)
        return trace.names, trace.free[""].tolist()

    assert read() == (("1 MHz", "2 MHz", "3 MHz", "4 MHz"), [[1, 0, 1, 0], [0, 1, 0, 0]])
    assert read(band=(2, 4)) == (("2 MHz", "3 MHz"), [[0, 1], [1, 0]])
    assert read(width=2) == (("1 MHz", "3 MHz"), [[0, 1], [0, 0]])  # half of −18 dB is −21


def test_a_first_row_without_its_date_is_no_title(file):
    clean = manchot.read_rtl_power(file(SWEEPS), threshold=-20)
    trace = manchot.read_rtl_power(file(SWEEPS.replace("2026-01-01", "####", 1)), threshold=-20)
    assert trace.free[""].tolist() == clean.free[""].tolist()


@pytest.mark.parametrize("separator", [";", "\t"])
def test_a_sweep_that_a_spreadsheet_saved_reads_the_same(file, separator):
    clean = manchot.read_rtl_power(file(SWEEPS), threshold=-20)
    saved = f"Roof aerial{separator * 8}\n\n" + SWEEPS.replace(", ", separator).replace(".", ",")
    trace = manchot.read_rtl_power(file(saved), threshold=-20)
    assert (trace.names, trace.free[""].tolist()) == (clean.names, clean.free[""].tolist())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-30.0", "nan", "row 1: 'nan' in column 7"),
        ("-inf, -18.0, -18.0", "-inf", "row 2: 1 levels do not fit"),
        (
            "3000000, 5000000, 1000000.00, 8, -19",
            "4000000, 6000000, 1e6, 8, -19",
            "row 3: the sweep",
        ),
        (",", "|", "row 1: should be rtl_power's"),
    ],
)
def test_a_faulty_sweep_is_refused(file, old, new, message):
    with pytest.raises(manchot.InputError, match=message):
        manchot.read_rtl_power(file(SWEEPS.replace(old, new)), threshold=-20)


def test_a_real_sweep():
    trace = manchot.read_rtl_power(real_data("rtl_power_7sweeps.csv.gz"), threshold=-15)
    assert trace.free[""].shape == (7, 920)
    assert trace.free[""][0, :3].tolist() == [1, 0, 0]
