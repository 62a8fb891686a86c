#include "common/symbols/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <endian.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <lzma.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <zstd.h>

#include "common/base/compiler.h"
#include "common/base/text.h"

#define COMPRESS_ZSTD 2		      /* ELFCOMPRESS_ZSTD, which older headers lack. */
#define MAX_POPULATED_SIZE (64 << 20) /* A damaged header can claim any size. */
#define MAX_EMBEDDED_SIZE (256 << 20)
#define PEEK_BLOCK_BYTES 1024
#define PEEK_BLOCKS 512
#define HOST_ELF_DATA (BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB)

static _Atomic uint64_t open_bytes, peak_open_bytes, opened_count;

uint64_t ht_elf_files_peak_bytes(void)
{
	return peak_open_bytes;
}

bool ht_bytes_equal(struct ht_bytes a, struct ht_bytes b)
{
	return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

struct ht_bytes ht_bytes_slice(struct ht_bytes bytes, uint64_t offset, uint64_t size)
{
	if (offset >= bytes.size || !size)
		return (struct ht_bytes){ 0 };
	size_t rest = bytes.size - offset;
	return (struct ht_bytes){ bytes.data + offset, size < rest ? size : rest };
}

/* Closes the file if its image is not ELF. */
static struct ht_elf_file *identify(struct ht_elf_file *file)
{
	if (!file->elf || elf_kind(file->elf) != ELF_K_ELF ||
	    elf_getident(file->elf, NULL)[EI_DATA] != HOST_ELF_DATA) {
		ht_elf_file_close(file);
		return NULL;
	}
	file->number = ++opened_count;
	file->image.data = (const uint8_t *)elf_rawfile(file->elf, &file->image.size);
	if (!file->image.data)
		file->image.size = 0;
	uint64_t now_open = atomic_fetch_add(&open_bytes, file->image.size) + file->image.size;
	if (now_open > peak_open_bytes)
		peak_open_bytes = now_open;

	const void *build_id;
	ssize_t size = dwelf_elf_gnu_build_id(file->elf, &build_id);
	if (size > 0)
		file->build_id = (struct ht_bytes){ build_id, (size_t)size };
	return file;
}

/*
 * A large program can have more libraries and .dwo files than a process has descriptors. Once half
 * are in use, a file's descriptor is closed as soon as libelf has its contents.
 */
static void spare_descriptor(struct ht_elf_file *file)
{
	if (file->fd < getdtablesize() / 2 || elf_cntl(file->elf, ELF_C_FDREAD) != 0)
		return;
	close(file->fd);
	file->fd = -1;
}

struct ht_elf_file *ht_elf_file_open(const char *path, int fd)
{
	/* A recording can name anything, and merely opening a device or a FIFO has effects. */
	struct stat status;
	if (fd < 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode))
		fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return NULL;
	struct ht_elf_file *file = calloc(1, sizeof(*file));
	if (!file) {
		close(fd);
		return NULL;
	}
	file->fd = fd;
	file->path = strdup(path);
	elf_version(EV_CURRENT);
	if (file->path && fstat(fd, &file->status) == 0 && S_ISREG(file->status.st_mode))
		file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (file->elf)
		spare_descriptor(file);
	return identify(file);
}

static bool unpack_xz(struct ht_bytes packed, struct ht_text *out)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret result = lzma_stream_decoder(&stream, MAX_EMBEDDED_SIZE, 0);
	stream.next_in = packed.data;
	stream.avail_in = packed.size;
	while (result == LZMA_OK && out->length < MAX_EMBEDDED_SIZE &&
	       ht_text_reserve(out, packed.size)) {
		stream.next_out = (uint8_t *)out->bytes + out->length;
		stream.avail_out = out->capacity - out->length;
		result = lzma_code(&stream, LZMA_FINISH);
		out->length = stream.total_out;
	}
	lzma_end(&stream);
	return result == LZMA_STREAM_END;
}

struct ht_elf_file *ht_elf_file_open_embedded(struct ht_elf_file *outer)
{
	struct ht_bytes packed = ht_elf_file_section(outer, ".gnu_debugdata");
	struct ht_elf_file *file = packed.size ? calloc(1, sizeof(*file)) : NULL;
	if (!file)
		return NULL;
	file->fd = -1;
	struct ht_text image = { 0 };
	bool is_whole = unpack_xz(packed, &image);
	struct ht_inflated_section owned = { .data = (uint8_t *)image.bytes };
	if (is_whole && ht_array_push(&file->inflated, owned))
		file->elf = elf_memory(image.bytes, image.length);
	else
		ht_text_deinit(&image);
	return identify(file);
}

void ht_elf_file_close(struct ht_elf_file *file)
{
	if (!file)
		return;
	open_bytes -= file->image.size;
	elf_end(file->elf);
	for (size_t i = 0; i < file->inflated.count; i++)
		free(file->inflated.items[i].data);
	free(file->inflated.items);
	if (file->fd >= 0)
		close(file->fd);
	free(file->path);
	free(file);
}

bool ht_elf_file_changed(const struct ht_elf_file *file)
{
	struct stat now;
	if (!file || !file->path ||
	    (file->fd < 0 ? stat(file->path, &now) : fstat(file->fd, &now)) != 0 ||
	    now.st_ino != file->status.st_ino)
		return false;
	return now.st_size != file->status.st_size ||
	       now.st_mtim.tv_sec != file->status.st_mtim.tv_sec ||
	       now.st_mtim.tv_nsec != file->status.st_mtim.tv_nsec;
}

/* `.zdebug_x` is the older way to mark `.debug_x` as compressed. */
static Elf_Scn *find_section(const struct ht_elf_file *file, const char *wanted, GElf_Shdr *header,
			     bool *is_zdebug)
{
	size_t names;
	if (elf_getshdrstrndx(file->elf, &names) != 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, header) || header->sh_type == SHT_NOBITS ||
		    !header->sh_size)
			continue;
		const char *name = elf_strptr(file->elf, names, header->sh_name);
		if (!name)
			continue;
		*is_zdebug = strncmp(name, ".zdebug", strlen(".zdebug")) == 0;
		if (strcmp(name + *is_zdebug + (name[0] == '.'), wanted + 1) == 0)
			return section;
	}
	return NULL;
}

bool ht_elf_file_has_section(const struct ht_elf_file *file, const char *name)
{
	GElf_Shdr header;
	bool is_zdebug;
	return find_section(file, name, &header, &is_zdebug) != NULL;
}

static bool decompress(uint32_t method, struct ht_bytes packed, uint8_t *out, size_t size)
{
	if (method == COMPRESS_ZSTD)
		return ZSTD_decompress(out, size, packed.data, packed.size) == size;
	if (method != ELFCOMPRESS_ZLIB)
		return false;
	/* libdeflate is two to three times as fast as the zlib that libelf would use. */
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	if (!inflater)
		return false;
	enum libdeflate_result result =
		libdeflate_zlib_decompress(inflater, packed.data, packed.size, out, size, NULL);
	libdeflate_free_decompressor(inflater);
	return result == LIBDEFLATE_SUCCESS;
}

/* Gives back the pages of a part of the file that will not be read again. */
static void release_pages(const struct ht_elf_file *file, struct ht_bytes bytes)
{
	size_t page = (size_t)getpagesize();
	/* An unaligned image is libelf's copy on the heap, whose contents must not be dropped. */
	if (file->fd < 0 || (uintptr_t)file->image.data % page)
		return;
	size_t lead = (uintptr_t)bytes.data % page;
	madvise((void *)(bytes.data - lead), bytes.size + lead, MADV_DONTNEED);
}

/* Faulting the pages in together costs much less than one at a time. */
static void *allocate_resident(size_t size)
{
	uint8_t *bytes = malloc(size);
#ifdef MADV_POPULATE_WRITE
	size_t lead = (uintptr_t)bytes % (size_t)getpagesize();
	if (bytes && size <= MAX_POPULATED_SIZE)
		madvise(bytes - lead, size + lead, MADV_POPULATE_WRITE);
#endif
	return bytes;
}

static struct ht_bytes inflate_section(struct ht_elf_file *file, size_t index, uint32_t method,
				       struct ht_bytes packed, uint64_t size)
{
	for (size_t i = 0; i < file->inflated.count; i++) {
		const struct ht_inflated_section *known = &file->inflated.items[i];
		if (known->index == index)
			return (struct ht_bytes){ known->data, known->size };
	}
	bool is_plausible = size && size / UINT16_MAX <= packed.size;
	struct ht_inflated_section section = { index, is_plausible ? allocate_resident(size) : NULL,
					       size };
	if (!section.data || !decompress(method, packed, section.data, size) ||
	    !ht_array_push(&file->inflated, section)) {
		free(section.data);
		return (struct ht_bytes){ 0 };
	}
	release_pages(file, packed);
	return (struct ht_bytes){ section.data, size };
}

struct ht_bytes ht_elf_file_section(struct ht_elf_file *file, const char *name)
{
	GElf_Shdr header;
	bool is_zdebug;
	Elf_Scn *section = find_section(file, name, &header, &is_zdebug);
	if (!section)
		return (struct ht_bytes){ 0 };
	struct ht_bytes bytes = ht_bytes_slice(file->image, header.sh_offset, header.sh_size);
	if (bytes.size != header.sh_size)
		return (struct ht_bytes){ 0 };

	if (header.sh_flags & SHF_COMPRESSED) {
		GElf_Chdr packing;
		if (!gelf_getchdr(section, &packing))
			return (struct ht_bytes){ 0 };
		size_t skipped = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
		return inflate_section(file, elf_ndxscn(section), packing.ch_type,
				       ht_bytes_slice(bytes, skipped, SIZE_MAX), packing.ch_size);
	}
	uint64_t size;
	if (is_zdebug && bytes.size > 4 + sizeof(size) && memcmp(bytes.data, "ZLIB", 4) == 0) {
		memcpy(&size, bytes.data + 4, sizeof(size));
		return inflate_section(file, elf_ndxscn(section), ELFCOMPRESS_ZLIB,
				       ht_bytes_slice(bytes, 4 + sizeof(size), SIZE_MAX),
				       be64toh(size));
	}
	return bytes;
}

struct ht_bytes ht_elf_file_at(const struct ht_elf_file *file, uint64_t address)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		uint64_t offset = address - segment.p_vaddr;
		if (segment.p_type == PT_LOAD && offset < segment.p_filesz)
			return ht_bytes_slice(file->image, segment.p_offset + offset,
					      segment.p_filesz - offset);
	}
	return (struct ht_bytes){ 0 };
}

static void copy_from_file(const struct ht_elf_file *file, struct ht_bytes bytes, void *out)
{
	if (bytes.size && pread(file->fd, out, bytes.size, bytes.data - file->image.data) < 0)
		memcpy(out, bytes.data, bytes.size);
}

/* Naming an address takes several small peeks, and most lie near an earlier one. */
static const uint8_t *cached_block(const struct ht_elf_file *file, size_t number)
{
	static struct {
		uint64_t file_number;
		size_t number;
		uint8_t bytes[PEEK_BLOCK_BYTES];
	} cache[PEEK_BLOCKS];
	__auto_type block = &cache[number % PEEK_BLOCKS];
	if (block->file_number != file->number || block->number != number) {
		block->file_number = file->number;
		block->number = number;
		copy_from_file(
			file,
			ht_bytes_slice(file->image, number * PEEK_BLOCK_BYTES, PEEK_BLOCK_BYTES),
			block->bytes);
	}
	return block->bytes;
}

void ht_elf_file_peek(const struct ht_elf_file *file, uint64_t address, void *out, size_t size)
{
	struct ht_bytes bytes = ht_bytes_slice(ht_elf_file_at(file, address), 0, size);
	size_t offset = bytes.size ? (size_t)(bytes.data - file->image.data) : 0;
	if (!bytes.size || offset % PEEK_BLOCK_BYTES + bytes.size > PEEK_BLOCK_BYTES)
		copy_from_file(file, bytes, out);
	else
		memcpy(out,
		       cached_block(file, offset / PEEK_BLOCK_BYTES) + offset % PEEK_BLOCK_BYTES,
		       bytes.size);
}

uint64_t ht_elf_file_code_start(const struct ht_elf_file *file)
{
	uint64_t start = UINT64_MAX;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
		    header.sh_addr < start)
			start = header.sh_addr;
	return start;
}

uint64_t ht_elf_file_load_end(const struct ht_elf_file *file)
{
	uint64_t end = 0;
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_vaddr + segment.p_memsz > end)
			end = segment.p_vaddr + segment.p_memsz;
	return end;
}

uint64_t ht_elf_file_load_size(const struct ht_elf_file *file)
{
	uint64_t size = 0;
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			size += segment.p_memsz;
	return size;
}
