#include "common/symbols/dwarf/view.h"

#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAME_SIZE 24
#define FIRST_SECTION 2 /* After the null section and the names. */

static const char *const section_names[HT_DWARF_SECTION_COUNT] = {
	[HT_DWARF_INFO] = "info",	  [HT_DWARF_ABBREV] = "abbrev",
	[HT_DWARF_STR] = "str",		  [HT_DWARF_STR_OFFSETS] = "str_offsets",
	[HT_DWARF_RNGLISTS] = "rnglists", [HT_DWARF_RANGES] = "ranges",
	[HT_DWARF_ADDR] = "addr",	  [HT_DWARF_ARANGES] = "aranges",
	[HT_DWARF_LINE] = "line",	  [HT_DWARF_LINE_STR] = "line_str",
};

/* An ELF file whose sections hold a placeholder until their data is pointed elsewhere. */
struct view_headers {
	Elf64_Ehdr file;
	Elf64_Shdr sections[FIRST_SECTION + HT_DWARF_SECTION_COUNT];
	char names[1 + HT_DWARF_SECTION_COUNT][NAME_SIZE];
};

static void format_name(const struct ht_dwarf_view *view, size_t section, char name[NAME_SIZE])
{
	snprintf(name, NAME_SIZE, ".debug_%s%s", section_names[section],
		 view->is_split ? ".dwo" : "");
}

void ht_dwarf_view_fill(struct ht_dwarf_view *view, struct ht_elf_file *file)
{
	for (size_t i = 0; i < HT_DWARF_SECTION_COUNT; i++) {
		char name[NAME_SIZE];
		format_name(view, i, name);
		view->sections[i] = ht_elf_file_section(file, name);
	}
	/* libdw would read past a last string that has no NUL, so cut such a string off. */
	const enum ht_dwarf_section string_tables[] = { HT_DWARF_STR, HT_DWARF_LINE_STR };
	for (size_t i = 0; i < 2; i++) {
		struct ht_bytes *strings = &view->sections[string_tables[i]];
		while (strings->size && strings->data[strings->size - 1])
			strings->size--;
	}
}

static void write_headers(const struct ht_dwarf_view *view, struct view_headers *headers)
{
	headers->file = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
			     BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB, EV_CURRENT },
		.e_type = ET_DYN,
		.e_version = EV_CURRENT,
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shoff = offsetof(struct view_headers, sections),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = FIRST_SECTION + HT_DWARF_SECTION_COUNT,
		.e_shstrndx = 1,
	};
	headers->sections[1] = (Elf64_Shdr){
		.sh_type = SHT_STRTAB,
		.sh_offset = offsetof(struct view_headers, names),
		.sh_size = sizeof(headers->names),
	};
	for (size_t i = 0; i < HT_DWARF_SECTION_COUNT; i++) {
		format_name(view, i, headers->names[1 + i]);
		headers->sections[FIRST_SECTION + i] = (Elf64_Shdr){
			.sh_name = (Elf64_Word)((1 + i) * NAME_SIZE),
			.sh_type = view->sections[i].size ? SHT_PROGBITS : SHT_NOBITS,
			.sh_size = 1,
		};
	}
}

static bool point_at(Elf_Data *data, struct ht_bytes bytes)
{
	if (!data)
		return false;
	data->d_buf = (void *)bytes.data;
	data->d_size = bytes.size;
	return true;
}

bool ht_dwarf_view_open(struct ht_dwarf_view *view)
{
	view->headers = calloc(1, sizeof(struct view_headers));
	if (!view->headers)
		return false;
	write_headers(view, view->headers);
	view->elf = elf_memory(view->headers, sizeof(struct view_headers));
	for (size_t i = 0; i < HT_DWARF_SECTION_COUNT; i++) {
		if (!view->sections[i].size)
			continue;
		/* libdw asks for the raw or the converted data, depending on its version. */
		Elf_Scn *section = elf_getscn(view->elf, FIRST_SECTION + i);
		Elf_Data *raw = elf_rawdata(section, NULL), *cooked = elf_getdata(section, NULL);
		if (!point_at(raw, view->sections[i]) || !point_at(cooked, view->sections[i]))
			return false;
	}
	view->dwarf = view->elf ? dwarf_begin_elf(view->elf, DWARF_C_READ, NULL) : NULL;
	return view->dwarf != NULL;
}

void ht_dwarf_view_close(struct ht_dwarf_view *view)
{
	dwarf_end(view->dwarf);
	elf_end(view->elf);
	free(view->headers);
	*view = (struct ht_dwarf_view){ 0 };
}
