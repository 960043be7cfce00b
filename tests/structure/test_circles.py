"""The workspace has no import circle, and the lint finds each way of writing one."""

import pytest

from circles import circles, workspace_folders


def circles_in(folder, files):
    for name, source in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(source)
    return circles(folder)


@pytest.mark.parametrize("folder", workspace_folders(), ids=lambda folder: folder.parent.name)
def test_imports_run_one_way(folder):
    assert circles(folder) == []


@pytest.mark.parametrize(
    "back_to_a",
    [
        "use crate::a::A;",
        "use super::{a::{self}, b};",
        "use crate::a::A as Other;",
        "use crate::a::*;",
        "use crate::A;",
        "fn f<'x>(_: &'x crate::a::A) {}",
        'const URL: &str = "//"; const C: char = \'"\'; fn f() { super::a::A::new(); }',
        "pub use crate::a::A; fn f(_: A) {}",
    ],
)
def test_a_circle_of_files_is_found(tmp_path, back_to_a):
    files = {
        "lib.rs": "mod a; mod b; pub use a::A;",
        "a.rs": "pub struct A(crate::b::B);",
        "b.rs": f"pub struct B; {back_to_a}",
    }
    assert "files: a -> b -> a" in circles_in(tmp_path, files)


@pytest.mark.parametrize(
    "harmless",
    [
        "/// See [`crate::a::A`].",
        'const NAME: &str = r#"" crate::a::A"#;',
        "#[cfg(test)] mod tests { use crate::a::A; fn f() {} }",
        "use other_crate::a::A;",
    ],
)
def test_comments_strings_tests_and_other_crates_close_no_circle(tmp_path, harmless):
    files = {"lib.rs": "mod a; mod b;", "a.rs": "pub struct A(crate::b::B);", "b.rs": f"pub struct B; {harmless}"}
    assert circles_in(tmp_path, files) == []


def test_a_parent_may_not_use_a_child_that_uses_it(tmp_path):
    files = {"lib.rs": "mod a; struct Shared; fn f() { a::g(); }", "a.rs": "use super::Shared; pub fn g() {}"}
    assert circles_in(tmp_path, files) == ["files: crate -> a -> crate"]


def test_a_circle_of_folders_is_found_though_no_file_is_in_one(tmp_path):
    files = {
        "lib.rs": "mod a; mod b;",
        "a/mod.rs": "pub mod high; pub mod low;",
        "a/high.rs": "struct High(crate::b::B);",
        "a/low.rs": "pub struct Low;",
        "b.rs": "pub struct B(crate::a::low::Low);",
    }
    assert circles_in(tmp_path, files) == ["folders: a -> b -> a"]
