#include "common/symbols/worker_main.h"

#include <errno.h>
#include <sys/socket.h>

#include "common/base/index_map.h"
#include "common/symbols/demangle.h"
#include "common/symbols/object.h"
#include "common/symbols/worker_limits.h"

enum {
	/* Programs reload the same plugins often, so this many unloaded objects are kept. */
	UNLOADED_OBJECTS = 16,
	KEPT_OBJECTS = 128, /* The same with keeps_objects. */
	MAX_DEMANGLED_BYTES = 1 << 20,
};

struct known_object {
	struct ht_object *object; /* NULL in a vacant place. */
	enum ht_read_depth depth;
	struct ht_file_version version;
};

struct naming_server {
	int socket_fd;
	struct ht_worker_progress *progress;
	struct ht_symbol_search searches[HT_READ_NOTHING]; /* By depth. */
	HT_ARRAY(struct known_object) loaded;		   /* By number. */
	struct known_object unloaded[KEPT_OBJECTS];
	size_t unloaded_room;
	size_t next_unloaded;

	/* A cache: from a symbol's hash to 1 + the offset of its demangled name. */
	struct ht_index_map demangled_at;
	struct ht_text demangled;
	struct ht_text scratch;

	struct ht_named_frames frames;
	struct ht_text request;
	struct ht_text reply;
};

static void require_memory(const struct naming_server *server, bool was_allocated)
{
	if (was_allocated)
		return;
	server->progress->end = HT_WORKER_TOO_LARGE;
	_exit(EXIT_FAILURE);
}

/* Sets *fd if a descriptor comes with these bytes. */
static void receive(const struct naming_server *server, void *bytes, size_t size, int *fd)
{
	for (struct iovec rest = { bytes, size }; rest.iov_len;) {
		_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(*fd))];
		struct msghdr message = { .msg_iov = &rest,
					  .msg_iovlen = 1,
					  .msg_control = control,
					  .msg_controllen = sizeof(control) };
		ssize_t count = TEMP_FAILURE_RETRY(recvmsg(server->socket_fd, &message, 0));
		if (count <= 0)
			_exit(EXIT_SUCCESS);
		const struct cmsghdr *passed = CMSG_FIRSTHDR(&message);
		if (passed && passed->cmsg_len == CMSG_LEN(sizeof(*fd)))
			memcpy(fd, CMSG_DATA(passed), sizeof(*fd));
		rest = (struct iovec){ (char *)rest.iov_base + count,
				       rest.iov_len - (size_t)count };
	}
}

static void send_reply(const struct naming_server *server)
{
	for (struct iovec rest = { server->reply.bytes, server->reply.length }; rest.iov_len;) {
		struct msghdr message = { .msg_iov = &rest, .msg_iovlen = 1 };
		ssize_t count = TEMP_FAILURE_RETRY(sendmsg(server->socket_fd, &message, 0));
		if (count <= 0)
			_exit(EXIT_SUCCESS);
		rest = (struct iovec){ (char *)rest.iov_base + count,
				       rest.iov_len - (size_t)count };
	}
}

static bool is_reusable(const struct known_object *known, const struct ht_worker_module *module)
{
	const struct ht_module_info *info = &module->info;
	return known->object && known->depth == module->depth &&
	       (info->build_id_size || !info->version.is_known ||
		ht_file_version_is_untouched(&known->version, &info->version)) &&
	       ht_object_is_reusable_for(known->object, info);
}

static struct ht_object *object_for(struct naming_server *server,
				    const struct ht_worker_module *module)
{
	for (size_t i = 0; i < server->unloaded_room; i++) {
		struct ht_object *object = server->unloaded[i].object;
		if (is_reusable(&server->unloaded[i], module)) {
			server->unloaded[i].object = NULL;
			ht_close_at(&module->info.fd);
			return object;
		}
	}
	return ht_object_create(&server->searches[module->depth], &module->info);
}

static void load(struct naming_server *server, int fd)
{
	struct ht_worker_module module;
	memcpy(&module, server->request.bytes, sizeof(module));
	const char *strings = server->request.bytes + sizeof(module);
	module.info.fd = fd;
	module.info.build_id = (const uint8_t *)strings;
	module.info.path = strings + module.info.build_id_size;
	struct known_object known = { object_for(server, &module), module.depth,
				      module.info.version };
	require_memory(server, known.object && ht_array_push(&server->loaded, known));
}

static size_t place_after(const struct naming_server *server, size_t place)
{
	return place + 1 < server->unloaded_room ? place + 1 : 0;
}

static void unload(struct naming_server *server)
{
	uint32_t number;
	memcpy(&number, server->request.bytes, sizeof(number));
	size_t place = server->next_unloaded;
	for (size_t i = 0; i < server->unloaded_room && server->unloaded[place].object; i++)
		place = place_after(server, place);
	ht_object_destroy(server->unloaded[place].object);
	server->unloaded[place] = server->loaded.items[number];
	server->next_unloaded = place_after(server, place);
}

/* The result lasts until the next call. */
static const char *demangle(struct naming_server *server, const char *name, size_t length)
{
	uint64_t hash = ht_hash_bytes(name, length);
	uint32_t known = ht_index_map_get(&server->demangled_at, hash);
	if (known)
		return server->demangled.bytes + known - 1;
	if (!ht_demangle(name, length, &server->scratch)) {
		server->scratch.length = 0;
		ht_text_printf(&server->scratch, "%.*s", (int)length, name);
		require_memory(server, !server->scratch.failed);
		return server->scratch.bytes;
	}
	if (server->demangled.length > MAX_DEMANGLED_BYTES) {
		server->demangled.length = 0;
		ht_index_map_deinit(&server->demangled_at);
	}
	size_t offset = server->demangled.length;
	ht_text_append(&server->demangled, server->scratch.bytes, server->scratch.length + 1);
	require_memory(server, !server->demangled.failed);
	ht_index_map_put(&server->demangled_at, hash, (uint32_t)offset + 1); /* It may fail. */
	return server->demangled.bytes + offset;
}

static void answer(struct naming_server *server, struct ht_worker_question question)
{
	struct ht_named_frames *frames = &server->frames;
	ht_named_frames_clear(frames);
	struct ht_object *object = server->loaded.items[question.module].object;
	if (question.is_variable)
		ht_object_variable(object, question.address, frames);
	else
		ht_object_frames(object, question.address, frames);
	ht_reply_begin_answer(&server->reply, frames);
	for (size_t i = 0; i < frames->list.count; i++) {
		struct ht_named_frame frame = frames->list.items[i];
		if (frame.function)
			frame.function = demangle(server, frame.function, strlen(frame.function));
		ht_reply_add_frame(&server->reply, &frame);
		require_memory(server, server->reply.length <= HT_MAX_REPLY_BYTES);
	}
	for (size_t i = 0; i < frames->aliases.count; i++) {
		const char *alias = frames->aliases.items[i];
		ht_reply_add_string(&server->reply, demangle(server, alias, strcspn(alias, "@")));
		require_memory(server, server->reply.length <= HT_MAX_REPLY_BYTES);
	}
}

static void answer_all(struct naming_server *server)
{
	struct ht_text *reply = &server->reply;
	struct ht_worker_header header = { .kind = HT_WORKER_REPLY };
	reply->length = 0;
	ht_text_append(reply, (const char *)&header, sizeof(header));
	struct ht_worker_question question;
	size_t count = server->request.length / sizeof(question);
	for (uint32_t i = 0; i < count && reply->length < HT_FULL_REPLY_BYTES; i++) {
		memcpy(&question, server->request.bytes + i * sizeof(question), sizeof(question));
		server->progress->question = i + 1;
		ht_worker_limits_count_address();
		answer(server, question);
		require_memory(server, !reply->failed);
	}
	server->progress->question = 0;
	ht_worker_limits_measure();
	header.size = (uint32_t)(reply->length - sizeof(header));
	memcpy(reply->bytes, &header, sizeof(header));
	send_reply(server);
}

void ht_worker_serve(int socket_fd, const struct ht_symbol_search *search,
		     struct ht_worker_progress *progress)
{
	struct naming_server server = { .socket_fd = socket_fd,
					.progress = progress,
					.searches = { *search, *search, *search } };
	server.unloaded_room = search->keeps_objects ? KEPT_OBJECTS : UNLOADED_OBJECTS;
	server.searches[HT_READ_SYMBOLS].skips_dwarf = true;
	server.searches[HT_READ_UNWIND_TABLE].offsets_only = true;
	ht_worker_limits_start(progress);
	for (;;) {
		struct ht_worker_header header;
		int fd = -1;
		receive(&server, &header, sizeof(header), &fd);
		server.request.length = 0;
		require_memory(&server, ht_text_reserve(&server.request, header.size));
		receive(&server, server.request.bytes, header.size, &fd);
		server.request.length = header.size;
		if (header.kind == HT_WORKER_LOAD)
			load(&server, fd);
		else if (header.kind == HT_WORKER_UNLOAD)
			unload(&server);
		else
			answer_all(&server);
	}
}
