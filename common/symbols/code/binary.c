#include "common/symbols/code/binary.h"

#include <endian.h>
#include <string.h>

struct ht_bytes ht_binary_at(const struct ht_binary *binary, uint64_t address)
{
	for (size_t i = 0; i < binary->segment_count; i++) {
		const struct ht_binary_segment *segment = &binary->segments[i];
		uint64_t offset = address - segment->start;
		if (offset < segment->bytes.size)
			return (struct ht_bytes){ segment->bytes.data + offset,
						  segment->bytes.size - offset };
	}
	return (struct ht_bytes){ 0 };
}

uint64_t ht_binary_word(const struct ht_binary *binary, uint64_t address)
{
	struct ht_bytes bytes = ht_binary_at(binary, address);
	uint64_t word = 0;
	if (bytes.size >= sizeof(word))
		memcpy(&word, bytes.data, sizeof(word));
	return word;
}

uint64_t ht_binary_dynamic(const struct ht_binary *binary, int64_t tag)
{
	Elf64_Dyn entry;
	for (size_t at = 0; at + sizeof(entry) <= binary->dynamic.size; at += sizeof(entry)) {
		memcpy(&entry, binary->dynamic.data + at, sizeof(entry));
		if (entry.d_tag == DT_NULL)
			break;
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	}
	return 0;
}

bool ht_binary_init(struct ht_binary *binary, const struct ht_elf_file *file)
{
	GElf_Ehdr header;
	if (!gelf_getehdr(file->elf, &header) || header.e_machine != EM_X86_64 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || BYTE_ORDER != LITTLE_ENDIAN)
		return false;
	*binary = (struct ht_binary){ .file = file, .is_fixed = header.e_type == ET_EXEC };

	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		struct ht_bytes bytes =
			ht_bytes_slice(file->image, segment.p_offset, segment.p_filesz);
		if (segment.p_type == PT_DYNAMIC)
			binary->dynamic = bytes;
		if (segment.p_type != PT_LOAD || !bytes.size)
			continue;
		/* Segments come in order of address, and so does all that is read from them. */
		const struct ht_binary_segment *last =
			binary->segment_count ? &binary->segments[binary->segment_count - 1] : NULL;
		if (binary->segment_count == HT_BINARY_MAX_SEGMENTS ||
		    segment.p_vaddr > (uint64_t)INT64_MAX - bytes.size ||
		    (last && segment.p_vaddr < last->start + last->bytes.size))
			return false;
		binary->segments[binary->segment_count++] = (struct ht_binary_segment){
			.start = segment.p_vaddr,
			.bytes = bytes,
			.is_code = segment.p_flags & PF_X,
			.is_writable = segment.p_flags & PF_W,
		};
	}
	/* Linkers put the relative relocations first, sort them, and state their number. */
	binary->relative_relocations =
		ht_bytes_slice(ht_binary_at(binary, ht_binary_dynamic(binary, DT_RELA)), 0,
			       ht_binary_dynamic(binary, DT_RELACOUNT) * sizeof(Elf64_Rela));
	return binary->segment_count;
}

static Elf64_Rela relocation_at(const struct ht_binary *binary, size_t position)
{
	Elf64_Rela relocation;
	memcpy(&relocation, binary->relative_relocations.data + position * sizeof(relocation),
	       sizeof(relocation));
	return relocation;
}

uint64_t ht_binary_pointer(const struct ht_binary *binary, uint64_t address)
{
	/* With fixed addresses or packed relocations (RELR), the pointer is already in its place.
	 */
	uint64_t word = ht_binary_word(binary, address);
	if (word)
		return word;
	size_t count = binary->relative_relocations.size / sizeof(Elf64_Rela);
	size_t position = ht_partition_point(count, i, relocation_at(binary, i).r_offset < address);
	if (position == count)
		return 0;
	Elf64_Rela relocation = relocation_at(binary, position);
	return relocation.r_offset == address ? (uint64_t)relocation.r_addend : 0;
}
