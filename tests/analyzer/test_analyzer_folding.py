"""Sites, names, crates and the span tree."""

import random

import pytest

from lib import support
from lib.recording_builder import COSTS, RecordingBuilder, leaks, stacks

STD = "/rustc/0123/library"
RAYON = "/registry/rayon-1.6.1/src/iter/mod.rs"


def top_site(stack, *arguments):
    (site,) = support.report(leaks({stack: 1}), *arguments)["sites"]["leaked_bytes"]
    return [site["name"]] + [caller["name"] for caller in site["callers"]]


@pytest.mark.parametrize(
    "plumbing",
    [
        "operator new(unsigned long)",
        "operator new[](unsigned long, std::align_val_t)",
        "xmalloc",
        "pool_zalloc",
        "g_malloc0_n",
        "sqlite3_malloc64",
        "xrealloc.part.0",
        "PyMem_RawMalloc",
        "ns::safe_malloc(unsigned long)",
        "/lib/libc.so.6!getline",
        "/lib/libstdc++.so.6!",
        "void std::vector<int>::_M_realloc_insert<int>(int&&)|__gnu_cxx::allocate",
        "allocate@/usr/include/c++/12/bits/alloc_traits.h:5",
        "__rust_alloc",
        "__rustc::__rdl_alloc",
        f"{{closure#0}}@{STD}/core/src/option.rs:1",
        "hashbrown::raw::RawTable<T>::reserve",
        "<app::Counting as core::alloc::global::GlobalAlloc>::alloc",
        "/lib/libz.so.1!zmalloc;!",
    ],
)
def test_a_site_is_the_first_frame_outside_the_runtime(plumbing):
    assert top_site(f"main;a;b;work;{plumbing}") == ["work", "b", "a"]


@pytest.mark.parametrize(
    "name", ["test_malloc_speed", "CustomAlloc", "reallocate_rows", "alloc_node"]
)
def test_other_names_are_not_wrappers(name):
    assert top_site(f"main;{name}") == [name, "main"]


def test_alloc_fn_and_collapsed_crates_move_the_site():
    stack = "main;app::run;lib::Pool<int>::grab(int)"
    assert top_site(stack)[0] == "lib::Pool<>::grab(int)"
    for option in ("--alloc-fn=grab", "--alloc-fn=lib::Pool*", "--collapse-crates=lib"):
        assert top_site(stack, option)[0] == "app::run"


def test_a_closure_is_charged_to_the_line_that_holds_it():
    stack = "main;app::f@a.rs:7;core::iter::fold;app::f::{{closure}}@a.rs:%d"
    assert top_site(stack % 7) == ["app::f", "main"]
    assert top_site(stack % 8) == ["app::f::{{closure}}", "app::f", "main"]


@pytest.mark.parametrize(
    "full, short",
    [
        (
            "<alloc::vec::Vec<T, A> as app::Grow<u8>>::grow::<i32>",
            "<alloc::vec::Vec<> as app::Grow<>>::grow",
        ),
        ("app::<impl app::T for app::S<u8>>::f", "app::<impl app::T for app::S<>>::f"),
        ("{closure#0}<app::S<u8>>", "{closure#0}<>"),
        ("app::call<fn(u8) -> u8>", "app::call<>"),
        ("<<A as app::B<u8>>::C as app::D>::f", "<<A as app::B<>>::C as app::D>::f"),
        ("a<b<c> >::operator<<(d<e>)", "a<>::operator<<(d<>)"),
        ("bool a::operator< <b>(c<d> const&)", "a::operator< <>(c<> const&)"),
        ("a<b>::operator->() const", "a<>::operator->() const"),
        ("std::pair<int, int> ns::f<((1)>(2))>(int)", "ns::f<>(int)"),
        ("(anonymous namespace)::f<int>(int)", "(anonymous namespace)::f<>(int)"),
        (
            "f(int)::{lambda(a<b>)#1}::operator()(a<b>) const",
            "f(int)::{lambda(a<>)#1}::operator()(a<>) const",
        ),
    ],
)
def test_names_lose_only_their_generic_arguments(full, short):
    leaks({f"main;{full}": 1})
    assert stacks() == {f"main;{short}": 1}
    assert stacks("--full-names") == {f"main;{full}": 1}


@pytest.mark.parametrize(
    "stored, shown",
    [
        ("_ZN3app4workEi", "app::work(int)"),
        ("_RNvNtCslNYArtu3iFV_3app5inner4work", "app::inner::work"),
        ("_$LT$app..A$u20$as$u20$app..B$GT$::f::h0123456789abcdef", "<app::A as app::B>::f"),
    ],
)
def test_heaptracks_names_are_demangled(stored, shown):
    assert stacks(leaks({f"main;{stored}": 1}, heaptrack=True)) == {f"main;{shown}": 1}


@pytest.mark.parametrize(
    "frame, crate",
    [
        (f"app::looks_mine@{STD}/alloc/src/vec/mod.rs:1", "alloc"),
        (
            "{closure#0}@/registry/index.crates.io-6f17d22b/rayon-core-1.12.0-rc.1/src/a.rs:1",
            "rayon_core",
        ),
        ("linter::check@/build/ruff-0.1.0/crates/linter/src/a.rs:1", "linter"),
        ("app::books::f@src/library/books/mod.rs:1", "app"),
        ("parse@/src/Python-3.11.2/parser.c:1", None),
        ("app[0a1b]::f", "app"),
        ("<app::S as core::fmt::Debug>::fmt", "app"),
        ("<&mut app::S as core::fmt::Debug>::fmt", "app"),
        ("<&T as core::fmt::Debug>::fmt", "core"),
        ("<T as serde::Serialize>::serialize", "serde"),
        ("<[app::S] as serde::Serialize>::serialize", "serde"),
        ("<[T]>::to_vec", "core"),
        ("<alloc::vec::Vec<T> as app::Grow>::grow", "app"),
        ("<alloc::vec::Vec<app::S> as core::clone::Clone>::clone", "alloc"),
        ("std::vector<int> llvm::collect<int>(int)", "llvm"),
        ("/lib/libsqlite3.so.0!sqlite3_step", "libsqlite3"),
    ],
)
def test_a_frames_crate(frame, crate):
    assert support.report(leaks({f"main;{frame}": 1}))["tree"][-1]["crate"] == crate


def test_a_file_lends_its_crate_to_bare_names_and_foreign_impls():
    impl = "<alloc::string::String as core::convert::From<app::S>>::from"
    leaks({f"app::main@src/main.rs:1;{{closure#0}}@src/main.rs:2;{impl}@src/main.rs:3": 1})
    assert [row["crate"] for row in support.report()["tree"][1:]] == ["app"] * 3


def test_adjacent_collapsed_frames_are_one_span_and_a_leaf_is_self_cost():
    leaks(
        {
            f"app::main;rayon_core::join;core::call|each@{RAYON}:1|app::work|alloc::a;alloc::b": 5
        }
    )
    for option in (
        "--collapse-crates=rayon,std",
        "--collapse-crates= ray*, std",
        "--expand-crates=app",
    ):
        assert stacks(option) == {"app::main;[rayon, std];app::work": 5}
    assert stacks("--collapse-crates=rayon-core,alloc") == {
        "app::main;[rayon_core];core::call;each;app::work": 5
    }
    assert support.report("--collapse-crates=rayon,std")["tree"][-1]["self"]["leaked_bytes"] == 5


def test_rayon_covers_only_the_crossbeam_that_it_calls():
    leaks(
        {
            "app::a;rayon::spawn;std::with;crossbeam_deque::push;app::drop": 1,
            "app::b;crossbeam_deque::push": 2,
        }
    )
    assert stacks("--collapse-crates=rayon,std") == {
        "app::a;[rayon, std];app::drop": 1,
        "app::b;crossbeam_deque::push": 2,
    }


def test_a_collapsed_span_is_never_recursion():
    leaks({"app::a;lib::x;lib::x;app::b;lib::x;app::c": 1})
    assert stacks("--collapse-crates=lib") == {"app::a;[lib];app::b;[lib];app::c": 1}


def test_a_label_of_many_crates_is_bounded():
    leaks({";".join(["app::a", *(f"c{n:02}::f" for n in range(30, 0, -1)), "app::b"]): 1})
    assert stacks("--expand-crates=app") == {
        "app::a;[c01, c02, c03, c04, c05, c06, c07, c08, ...];app::b": 1
    }


def test_recursion_folds_unless_it_is_expanded():
    written = {"main;f;f;f;leaf": 1, "main;a;b;a;b;a;leaf": 2}
    leaks(written)
    folded = {"main;f;leaf": 1, "main;a;b;recursion;leaf": 2}
    assert stacks() == stacks(env={"EXPAND_RECURSION": 0}) == folded
    assert stacks("--expand-recursion") == stacks(env={"EXPAND_RECURSION": 1}) == written


def test_a_cycle_through_a_collapsed_crate_stays_short():
    leaks({"app::f;lib::x;" * 50 + "app::leaf": 1})
    assert stacks("--collapse-crates=lib") == {"app::f;[lib];recursion;[lib];app::leaf": 1}


def test_a_cut_stack_gets_no_guessed_caller():
    written = {"main;a;b": 1, "a;b": 2, "[stack cut];a;b": 4}
    assert stacks(leaks(written)) == written


def test_start_up_frames_are_hidden():
    libc = "/lib/libc.so.6!"
    leaks(
        {
            f"_start;{libc}__libc_start_main;{libc};main;std::rt::lang_start;app::main": 1,
            f"{libc}clone3;{libc}start_thread;std::thread::start;app::worker": 2,
            f"_start;{libc}__libc_start_main;main;std::rt::lang_start;std::rt::init;alloc::box": 4,
        }
    )
    assert stacks() == {"app::main": 1, "app::worker": 2, "std::rt::init": 4}
    assert "clone3;start_thread;std::thread::start;app::worker" in stacks("--show-startup")


def test_a_stripped_programs_start_up_frames_are_hidden_too():
    leaks({"app+0x10;__libc_start_main;app+0x20": 1, "start;stage2;main;f;main": 2})
    assert stacks("--expand-recursion") == {"app+0x20": 1, "main;f;main": 2}


def test_long_names_that_differ_in_the_middle_stay_apart():
    shown = stacks(leaks({"a" * 5000 + middle + "z" * 5000: 1 for middle in "mn"}))
    assert len(shown) == 2 and max(map(len, shown)) <= 240


def test_the_environment_gives_defaults():
    leaks({"app::a;one::x;app::b;two::x;app::c": 1})
    assert stacks(env={"COLLAPSE_CRATES": "one"}) == {"app::a;[one];app::b;two::x;app::c": 1}
    for arguments, env in (
        (["--collapse-crates=two"], {"COLLAPSE_CRATES": "one"}),
        (["--expand-crates=app,one"], {"COLLAPSE_CRATES": "one"}),
        ([], {"EXPAND_CRATES": "app,one"}),
    ):
        assert stacks(*arguments, env=env) == {"app::a;one::x;app::b;[two];app::c": 1}


def test_a_name_that_matches_nothing_gets_the_nearest():
    leaks({"app::a;rayon::x;serde_json::y": 1})
    (warning,) = support.report("--collapse-crates=rayno,app")["warnings"]
    assert "`rayno`; the nearest are rayon" in warning


def test_the_text_tree():
    leaks(
        {
            "main@a.c:1;run@a.c:2;big@a.c:3": 700,
            "main@a.c:1;run@a.c:2": 100,
            "main@a.c:1;run@a.c:2;mid@a.c:4;leaf@a.c:5": 199,
            "main@a.c:1;run@a.c:2;tiny@a.c:6": 1,
        }
    )

    def rows(*arguments):
        lines = support.analyze(*arguments, env={"LC_ALL": "C"}).splitlines()
        column = lines[2].rindex("  ") + 2
        return [(line[:7].strip(), line[column:]) for line in lines[3:]]

    assert rows("--tree") == [
        ("1.00 kB", "total"),
        ("1.00 kB", "main  a.c:1"),
        ("1.00 kB", "run  a.c:2"),
        ("100 B", "(self)"),
        ("700 B", "|-big  a.c:3"),
        ("199 B", "|-mid  a.c:4"),
        ("199 B", "| leaf  a.c:5"),
        ("1 B", "`-tiny  a.c:6"),
    ]
    assert rows("--tree", "--threshold=30")[-2:] == [
        ("200 B", "|-[2 smaller]"),
        ("700 B", "big  a.c:3"),
    ]
    assert rows("--tree", "--depth=1")[-1] == ("1.00 kB", "`-[1 deeper]")
    assert rows("--bottom-up")[1:4] == [
        ("700 B", "|-big  a.c:3"),
        ("700 B", "| run  a.c:2"),
        ("700 B", "| main  a.c:1"),
    ]


def random_recording(seed):
    rng = random.Random(seed)
    frames = [
        "app::a@a.rs:1",
        "app::a@a.rs:2",
        "app::b|core::map",
        "core::fold|app::c",
        "rayon::join",
        "rayon_core::job|std::catch",
        "crossbeam::push",
        "alloc::vec",
        "xmalloc",
        "_start",
        "!",
    ]
    recording, live = RecordingBuilder(), []
    for step in range(400):
        if live and rng.random() < 0.4:
            recording.release(live.pop(rng.choice([-1, rng.randrange(len(live))])))
        else:
            stack = rng.choices(frames, k=rng.randrange(9))
            live.append(recording.allocate(stack, rng.randrange(1000), rng.randrange(1, 4)))
    return recording


def costs_of(row):
    return [row[key] for key in COSTS.values()]


@pytest.mark.parametrize("seed", range(12))
def test_no_folding_or_pruning_changes_a_sum(seed):
    rng = random.Random(seed)
    random_recording(seed).save()
    base = [f"--diff={random_recording(seed + 100).save('base')}"] * (seed % 3 == 0)
    totals = support.report(*base)["totals"]
    for _ in range(8):
        options = base + [
            rng.choice(choices)
            for choices in (
                (
                    "--collapse-crates=rayon,std",
                    "--expand-crates=app",
                    "--collapse-crates=*",
                    "--lines",
                ),
                ("--expand-recursion", "--show-startup", "--lines"),
                ("--tree", "--bottom-up"),
                ("--threshold=0", "--threshold=5", "--depth=2", "--lines"),
            )
        ]
        by = rng.choice(["crate", "module", "file", "function", "site", "thread"])
        report = support.report(*options, f"--by={by}")
        tree = report["tree"]
        assert report["totals"] == totals and costs_of(tree[0]) == costs_of(totals)
        assert [*map(sum, zip(*map(costs_of, report["groups"])))] == costs_of(totals)
        for index, row in enumerate(tree):
            children = [child for child in tree if child["parent"] == index]
            assert [*map(sum, zip(*map(costs_of, children + [row["self"]])))] == costs_of(row)
            assert base or min(costs_of(row["self"])) >= 0
            assert row["kind"] != "collapsed" or all(
                child["kind"] != "collapsed" for child in children
            )
        cost = rng.choice(list(COSTS))
        assert sum(support.folded(*options, cost=cost).values()) == totals[COSTS[cost]]


@pytest.mark.parametrize("seed", range(4))
def test_a_pruned_bottom_up_tree_is_part_of_the_whole_one(seed):
    def paths(*options):
        tree, found = support.report("--bottom-up", *options)["tree"], []
        for row in tree:
            above = found[row["parent"]][0] if row["depth"] else ()
            found.append(
                (above + ((row["name"], row["line"]),), row["peak_bytes"], row["allocations"])
            )
        return {path for path, row in zip(found, tree) if row["kind"] != "remainder"}

    totals = support.report(random_recording(seed).save())["totals"]
    assert paths("--threshold=2") == {
        (path, peak, calls)
        for path, peak, calls in paths("--threshold=0")
        if peak * 50 >= totals["peak_bytes"] or calls * 50 >= totals["allocations"]
    }


@pytest.mark.parametrize("folding", [[], ["--lines"], ["--collapse-crates=rayon,std"]])
def test_a_pruned_tree_has_the_large_nodes_of_the_whole_one(folding):
    """A function may be large though each of its lines is small, and each stack smaller still."""
    chance = random.Random(5)
    frames = [f"app::f{n}@src/a.rs:{line}" for n in range(3) for line in range(1, 5)]
    frames += [f"rayon::join@{RAYON}:1", f"core::call@{STD}/core/src/ops.rs:2"]
    recording = RecordingBuilder()
    for _ in range(3000):
        stack = ["|".join(chance.choices(frames, k=chance.randint(1, 2))) for _ in range(5)]
        recording.allocate(["app::main@src/a.rs:9", *stack[: chance.randint(1, 5)]], 1)
    recording.save()

    def nodes(threshold):
        sums = {}
        for stack, amount in stacks(f"--threshold={threshold}", *folding).items():
            names = tuple(stack.split(";"))
            for depth in range(1, len(names) + (names[-1] != "[other]")):
                sums[names[:depth]] = sums.get(names[:depth], 0) + amount
        return sums

    large = {path: amount for path, amount in nodes(0).items() if amount >= 15}
    assert nodes(0.5) == large and max(map(len, large)) >= 3
