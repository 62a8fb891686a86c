#include "common/symbols/dwarf_frames.h"

#include <dwarf.h>
#include <string.h>

#include "common/symbols/demangle.h"
#include "common/symbols/rust_closure.h"

/* Damaged references can form a loop. */
#define MAX_REFERENCES 16
#define MAX_SCOPES 64
/* glibc's prefix for the names by which it calls its own functions. */
#define GLIBC_INTERNAL_PREFIX "__GI_"

struct function_lookup {
	struct ht_units *units;
	const struct ht_symtab *symbols;
	struct ht_unit *unit;
};

static bool is_mangled(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

static const char *string_attribute(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	const char *string = dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
	return string && string[0] ? string : NULL;
}

static const char *linkage_name(Dwarf_Die *die)
{
	const char *name = string_attribute(die, DW_AT_linkage_name);
	return name ? name : string_attribute(die, DW_AT_MIPS_linkage_name);
}

static const char *mangled_name(Dwarf_Die *die)
{
	const char *name = linkage_name(die);
	return name && is_mangled(name) ? name : NULL;
}

/* Follows references to the declaration, the one entry that lies in the function's scope. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
	Dwarf_Die next;
	for (int i = 0; i < MAX_REFERENCES && (ht_die_follow(&die, DW_AT_abstract_origin, &next) ||
					       ht_die_follow(&die, DW_AT_specification, &next));
	     i++)
		die = next;
	return die;
}

static const char *name_of_anonymous(Dwarf_Die *scope)
{
	if (dwarf_tag(scope) == DW_TAG_namespace)
		return "(anonymous namespace)";
	/* A lambda's type is recognized by a member named `<lambda>` or `operator()`. */
	Dwarf_Die member;
	for (int more = dwarf_child(scope, &member); more == 0;
	     more = dwarf_siblingof(&member, &member)) {
		const char *name = string_attribute(&member, DW_AT_name);
		if (name && (strstr(name, "<lambda>") || strstr(name, "operator()") == name))
			return "{lambda}";
	}
	return "{unnamed type}";
}

/* Appends each scope around die, followed by `::`. */
static void append_scopes(struct function_lookup *lookup, Dwarf_Die *die, unsigned depth,
			  struct ht_text *out)
{
	Dwarf_Die declaration = declaration_of(*die), scope;
	struct ht_unit *unit = ht_units_of(lookup->units, &declaration);
	if (depth == MAX_SCOPES || !unit || !ht_scopes_parent(&unit->scopes, &declaration, &scope))
		return;

	const char *mangled = dwarf_tag(&scope) == DW_TAG_subprogram ? mangled_name(&scope) : NULL;
	struct ht_text function = { 0 };
	if (mangled && ht_demangle(mangled, strlen(mangled), &function)) {
		ht_text_printf(out, "%s::", function.bytes);
	} else {
		append_scopes(lookup, &scope, depth + 1, out);
		const char *name = string_attribute(&scope, DW_AT_name);
		ht_text_printf(out, "%s::", name ? name : name_of_anonymous(&scope));
	}
	ht_text_deinit(&function);
}

static bool has_scoped_names(struct ht_unit *unit)
{
	switch (dwarf_srclang(&unit->scopes.root)) {
	case DW_LANG_C89:
	case DW_LANG_C:
	case DW_LANG_C99:
	case DW_LANG_C11:
	case DW_LANG_Go:
	case DW_LANG_Mips_Assembler:
		return false;
	default:
		return true;
	}
}

static void qualify(struct function_lookup *lookup, Dwarf_Die *die, struct ht_named_frame *frame)
{
	struct ht_text name = { 0 };
	append_scopes(lookup, die, 0, &name);
	if (name.length)
		ht_text_append(&name, frame->function, strlen(frame->function));
	if (name.length && !name.failed)
		frame->function = frame->built_name = name.bytes;
	else
		ht_text_deinit(&name);
}

/*
 * A linker that folds identical functions leaves several symbols at an address, so insist that a
 * mangled one spells the name. Operators, constructors and closures cannot be checked that way.
 */
static bool may_be_symbol_of(const char *symbol, const char *name)
{
	size_t length = strcspn(name, "<");
	bool is_identifier = name[0] != '{' && name[0] != '~' &&
			     strncmp(name, "operator", strlen("operator")) != 0;
	return !is_identifier || memmem(symbol, strlen(symbol), name, length);
}

static bool find_symbol(struct function_lookup *lookup, Dwarf_Die *die, const uint64_t *own_address,
			struct ht_symbol *ret)
{
	if (own_address)
		return ht_symtab_find(lookup->symbols, *own_address, ret);
	Dwarf_Die origin;
	uint64_t copy;
	return ht_die_follow(die, DW_AT_abstract_origin, &origin) &&
	       ht_scopes_find_copy(&lookup->unit->scopes, &origin, &copy) &&
	       ht_symtab_find(lookup->symbols, copy, ret);
}

/* own_address is NULL for an inlined call. */
static void name_function(struct function_lookup *lookup, Dwarf_Die *die,
			  const uint64_t *own_address, struct ht_named_frame *frame)
{
	if ((frame->function = mangled_name(die)))
		return;
	const char *name = string_attribute(die, DW_AT_name);
	if (!name)
		name = linkage_name(die);
	if (name && strncmp(name, GLIBC_INTERNAL_PREFIX, strlen(GLIBC_INTERNAL_PREFIX)) == 0)
		name += strlen(GLIBC_INTERNAL_PREFIX);

	struct ht_symbol symbol;
	if (find_symbol(lookup, die, own_address, &symbol)) {
		/* C libraries export `_IO_new_fopen` as `fopen`, which is what users know. */
		bool is_public_alias = name && name[0] == '_' && symbol.is_global;
		bool is_fuller =
			name && is_mangled(symbol.name) && may_be_symbol_of(symbol.name, name);
		if (!name || is_fuller || (is_public_alias && !is_mangled(symbol.name))) {
			ht_named_frame_set_symbol(frame, &symbol);
			return;
		}
	}
	frame->function = name;
	if (name && has_scoped_names(lookup->unit))
		qualify(lookup, die, frame);
}

static void qualify_by_caller(Dwarf_Die *caller, struct ht_named_frame *frame)
{
	if (!frame->function || frame->built_name || frame->function[0] != '{')
		return;
	const char *name = string_attribute(caller, DW_AT_name);
	if (name && (frame->built_name = ht_qualify_rust_closure(frame->function, name)))
		frame->function = frame->built_name;
}

static struct ht_named_frame call_site(struct ht_unit *unit, Dwarf_Die *inlined_call)
{
	struct ht_named_frame frame = { 0 };
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	if (dwarf_formudata(dwarf_attr(inlined_call, DW_AT_call_file, &attribute), &number) == 0)
		frame.file = ht_line_header_path(&unit->lines.header, number);
	if (dwarf_formudata(dwarf_attr(inlined_call, DW_AT_call_line, &attribute), &number) == 0)
		frame.line = (uint32_t)number;
	return frame;
}

void ht_dwarf_frames(struct ht_units *units, const struct ht_symtab *symbols, uint64_t address,
		     struct ht_named_frames *out)
{
	struct function_lookup lookup = { units, symbols, ht_units_at(units, address) };
	if (!lookup.unit)
		return;
	struct ht_named_frame frame = { 0 };
	struct ht_line_row row;
	if (ht_line_table_find(&lookup.unit->lines, address, &row)) {
		frame.file = ht_line_header_path(&lookup.unit->lines.header, row.file);
		frame.line = row.line;
	}

	struct ht_die_list dies = { 0 };
	if (!lookup.unit->split || !ht_elf_file_changed(lookup.unit->split->file))
		ht_scopes_at(&lookup.unit->scopes, address, &dies);
	if (!dies.list.count && frame.file)
		ht_named_frames_push(out, frame);
	for (size_t i = 0; i < dies.list.count; i++) {
		Dwarf_Die *die = &dies.list.items[i];
		bool is_inlined = i + 1 < dies.list.count;
		name_function(&lookup, die, is_inlined ? NULL : &address, &frame);
		if (is_inlined)
			qualify_by_caller(die + 1, &frame);
		ht_named_frames_push(out, frame);
		const char *linked = linkage_name(die);
		ht_named_frames_add_alias(out, linked ? linked : string_attribute(die, DW_AT_name));
		if (is_inlined)
			frame = call_site(lookup.unit, die);
	}
	free(dies.list.items);
}
