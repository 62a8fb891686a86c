#include "preload/writer/output/name_sharing.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "common/base/seccomp_probe.h"
#include "preload/writer/base/program_rights.h"
#include "preload/writer/base/threads.h"

enum {
	LENDER_PATIENCE_S = 1,
	BORROWER_PATIENCE_S = 10, /* The lender may have a large debug file to read. */
	FIRST_RETRY_US = 1000,
	LAST_RETRY_US = 250000,
	STACK_BYTES =
		8 << 20 /* As for the output thread, since this one can start a naming process. */
};

static int open_socket(void)
{
	return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
}

static void set_patience(int fd, time_t seconds)
{
	struct timeval patience = { .tv_sec = seconds };
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
}

static uid_t peer_of(int fd)
{
	struct ucred peer = { .uid = (uid_t)-1 };
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	return peer.uid;
}

/* A message is its size and then its bytes. */
static bool send_message(int fd, const void *bytes, uint32_t size)
{
	struct iovec parts[] = { { &size, sizeof(size) }, { (void *)bytes, size } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = HT_COUNT(parts) };
	return sendmsg(fd, &message, MSG_NOSIGNAL) == (ssize_t)(sizeof(size) + size);
}

static bool receive_all(int fd, void *bytes, size_t size)
{
	struct msghdr message = { .msg_iov = &(struct iovec){ bytes, size }, .msg_iovlen = 1 };
	return !size || recvmsg(fd, &message, MSG_WAITALL) == (ssize_t)size;
}

static bool receive_message(int fd, size_t most, struct ht_text *out)
{
	uint32_t size;
	out->length = 0;
	if (!receive_all(fd, &size, sizeof(size)) || size > most || !ht_text_reserve(out, size) ||
	    !receive_all(fd, out->bytes, size))
		return false;
	out->length = size;
	return true;
}

static bool ask(struct ht_name_lender *lender, const struct ht_loan_question *questions,
		size_t count, struct ht_text *reply)
{
	struct ht_name_sharing *sharing = (struct ht_name_sharing *)lender;
	HT_AUTO_CLOSE int fd = open_socket();
	set_patience(fd, BORROWER_PATIENCE_S);
	errno = 0;
	if (connect(fd, (struct sockaddr *)&sharing->address, sizeof(sharing->address)) == 0 &&
	    (peer_of(fd) == geteuid() || peer_of(fd) == 0) &&
	    send_message(fd, questions, (uint32_t)(count * sizeof(*questions))) &&
	    receive_message(fd, HT_MAX_REPLY_BYTES, reply))
		return true;
	if (errno == EAGAIN) /* We do not wait in vain twice. */
		ht_lookup_set_lender(sharing->lookup, NULL);
	return false;
}

/* A child that is forked after the program has changed its user has a writer of that user. */
static bool may_borrow(uid_t user)
{
	struct ht_rights buffer = { 0 };
	const struct ht_rights *rights = user == geteuid() ? NULL : ht_program_rights(&buffer);
	bool is_allowed = user == geteuid() || (rights && rights->user == user);
	ht_rights_deinit(&buffer);
	return is_allowed;
}

static void serve(struct ht_name_sharing *sharing, int fd)
{
	struct ht_text request = { 0 }, reply = { 0 };
	const size_t size = sizeof(struct ht_loan_question);
	set_patience(fd, LENDER_PATIENCE_S);
	if (may_borrow(peer_of(fd)) && receive_message(fd, HT_MAX_QUESTIONS * size, &request)) {
		pthread_mutex_lock(sharing->lookup_mutex);
		ht_lookup_lend(sharing->lookup, (const void *)request.bytes, request.length / size,
			       &reply);
		pthread_mutex_unlock(sharing->lookup_mutex);
		if (!reply.failed)
			send_message(fd, reply.bytes, (uint32_t)reply.length);
	}
	ht_text_deinit(&request);
	ht_text_deinit(&reply);
}

static void *lend(void *argument)
{
	struct ht_name_sharing *sharing = argument;
	HT_AUTO_CLOSE int listener = open_socket();
	for (useconds_t pause_us = FIRST_RETRY_US;
	     bind(listener, (struct sockaddr *)&sharing->address, sizeof(sharing->address)) != 0;
	     pause_us = MIN(2 * pause_us, LAST_RETRY_US)) {
		if (errno != EADDRINUSE)
			return NULL;
		usleep(pause_us);
	}
	pthread_mutex_lock(sharing->lookup_mutex);
	ht_lookup_set_lender(sharing->lookup, NULL);
	pthread_mutex_unlock(sharing->lookup_mutex);
	if (listen(listener, SOMAXCONN) != 0)
		return NULL;
	for (;;) {
		HT_AUTO_CLOSE int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
		if (fd >= 0)
			serve(sharing, fd);
		else
			usleep(LAST_RETRY_US);
	}
}

/* Only a filter that kills for one of these calls matters. */
static bool try_calls(void)
{
	int fd = open_socket();
	struct sockaddr nowhere = { 0 };
	set_patience(fd, 0);
	peer_of(fd);
	return fd >= 0 && bind(-1, &nowhere, sizeof(nowhere)) != 0 && listen(-1, 0) != 0 &&
	       accept4(-1, NULL, NULL, SOCK_CLOEXEC) < 0 &&
	       connect(-1, &nowhere, sizeof(nowhere)) != 0 && !send_message(-1, "", 0) &&
	       !receive_all(-1, &nowhere, 1);
}

void ht_name_sharing_init(struct ht_name_sharing *sharing, uint64_t family,
			  struct ht_lookup *lookup, pthread_mutex_t *lookup_mutex)
{
	*sharing = (struct ht_name_sharing){ .lender.ask = ask,
					     .lookup = lookup,
					     .lookup_mutex = lookup_mutex,
					     .address.sun_family = AF_UNIX,
					     .is_allowed = ht_seccomp_allows(try_calls) };
	snprintf(sharing->address.sun_path + 1, sizeof(sharing->address.sun_path) - 1,
		 "heaptrace-names-%016" PRIx64, family);
}

void ht_name_sharing_borrow(struct ht_name_sharing *sharing)
{
	if (sharing->is_allowed)
		ht_lookup_set_lender(sharing->lookup, &sharing->lender);
}

void ht_name_sharing_lend(struct ht_name_sharing *sharing)
{
	if (!sharing->is_allowed || sharing->has_thread)
		return;
	sharing->has_thread = true;
	ht_start_thread("ht-lender", STACK_BYTES, lend,
			sharing); /* If not, children manage alone. */
}
