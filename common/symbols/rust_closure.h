/*
 * Qualifies the names of Rust closures. When rustc emits only line tables, it calls a closure
 * `{closure#0}` and leaves out the function that it is in.
 */
#pragma once

/*
 * The generic function that calls a closure spells its type in full, as in
 * `map<app::main::{closure_env#0}>`. Returns `app::main::{closure#0}`, for the caller to free, or
 * NULL if name is no closure or the caller's name is ambiguous.
 */
char *ht_qualify_rust_closure(const char *name, const char *caller);
