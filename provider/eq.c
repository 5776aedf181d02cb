// SPDX-License-Identifier: MIT
/* Event queues. Only this process writes to them, so they need no progress. */
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "provider.h"

struct event {
	STAILQ_ENTRY(event) link;
	uint32_t type;
	int error;
	size_t size;
	char data[];
};

struct xfi_eq {
	struct fid_eq fid;
	struct xfi_fabric *fabric;
	atomic_size_t users;
	bool writable;
	pthread_mutex_t lock;
	STAILQ_HEAD(, event) events;
	int fd; /* readable while there are events */
};

static struct xfi_eq *eq_of(struct fid *fid)
{
	return container_of(fid, struct xfi_eq, fid.fid);
}

struct xfi_eq *xfi_eq_hold(struct fid *fid)
{
	atomic_fetch_add(&eq_of(fid)->users, 1);
	return eq_of(fid);
}

void xfi_eq_drop(struct xfi_eq *eq)
{
	if (eq)
		atomic_fetch_sub(&eq->users, 1);
}

static int append(struct xfi_eq *eq, uint32_t type, int error, const void *data, size_t size)
{
	struct event *event = size < SIZE_MAX / 2 ? malloc(sizeof(*event) + size) : NULL;

	if (!event)
		return -FI_ENOMEM;
	event->type = type;
	event->error = error;
	event->size = size;
	memcpy(event->data, data, size);
	pthread_mutex_lock(&eq->lock);
	if (STAILQ_EMPTY(&eq->events))
		eventfd_write(eq->fd, 1);
	STAILQ_INSERT_TAIL(&eq->events, event, link);
	pthread_mutex_unlock(&eq->lock);
	return 0;
}

static void remove_first(struct xfi_eq *eq)
{
	struct event *event = STAILQ_FIRST(&eq->events);
	eventfd_t count;

	STAILQ_REMOVE_HEAD(&eq->events, link);
	free(event);
	if (STAILQ_EMPTY(&eq->events))
		eventfd_read(eq->fd, &count);
}

int xfi_eq_report(struct xfi_eq *eq, uint32_t event, struct fid *fid, void *context, uint64_t data,
		  int error)
{
	struct fi_eq_entry entry = { fid, context, data };

	return append(eq, event, error, &entry, sizeof(entry));
}

static ssize_t eq_write(struct fid_eq *fid, uint32_t type, const void *data, size_t size,
			uint64_t flags)
{
	struct xfi_eq *eq = eq_of(&fid->fid);
	int ret;

	if (!eq->writable || !data)
		return -FI_EINVAL;
	ret = append(eq, type, 0, data, size);
	return ret ? ret : (ssize_t)size;
}

static ssize_t eq_read(struct fid_eq *fid, uint32_t *type, void *to, size_t size, uint64_t flags)
{
	struct xfi_eq *eq = eq_of(&fid->fid);
	const struct event *event;
	ssize_t ret;

	pthread_mutex_lock(&eq->lock);
	event = STAILQ_FIRST(&eq->events);
	if (!event) {
		ret = -FI_EAGAIN;
	} else if (event->error) {
		ret = -FI_EAVAIL;
	} else if (size < event->size) {
		ret = -FI_ETOOSMALL;
	} else {
		if (type)
			*type = event->type;
		memcpy(to, event->data, event->size);
		ret = (ssize_t)event->size;
		if (!(flags & FI_PEEK))
			remove_first(eq);
	}
	pthread_mutex_unlock(&eq->lock);
	return ret;
}

static ssize_t eq_readerr(struct fid_eq *fid, struct fi_eq_err_entry *to, uint64_t flags)
{
	struct xfi_eq *eq = eq_of(&fid->fid);
	const struct event *event;
	ssize_t ret = -FI_EAGAIN;

	pthread_mutex_lock(&eq->lock);
	event = STAILQ_FIRST(&eq->events);
	if (event && event->error) {
		memcpy(to, event->data, sizeof(struct fi_eq_entry));
		to->err = -event->error;
		to->prov_errno = -event->error;
		if (FI_VERSION_LT(eq->fabric->fid.api_version, FI_VERSION(1, 5)) ||
		    !to->err_data_size)
			to->err_data = NULL;
		else
			to->err_data_size = 0;
		ret = sizeof(*to);
		if (!(flags & FI_PEEK))
			remove_first(eq);
	}
	pthread_mutex_unlock(&eq->lock);
	return ret;
}

static ssize_t eq_sread(struct fid_eq *fid, uint32_t *type, void *to, size_t size, int timeout,
			uint64_t flags)
{
	struct pollfd descriptor = { .fd = eq_of(&fid->fid)->fd, .events = POLLIN };
	int64_t deadline = xfi_deadline(timeout);

	for (;;) {
		ssize_t ret = eq_read(fid, type, to, size, flags);
		int left = xfi_time_left(deadline);

		if (ret != -FI_EAGAIN || !left)
			return ret;
		/* A signal ends the wait, as fi_eq(3) says. */
		if (poll(&descriptor, 1, left) < 0 && errno == EINTR)
			deadline = xfi_deadline(0);
	}
}

static const char *eq_strerror(struct fid_eq *fid, int error, const void *data, char *buffer,
			       size_t size)
{
	return xfi_describe_error(error, buffer, size);
}

int xfi_eq_trywait(struct fid *fid)
{
	struct xfi_eq *eq = eq_of(fid);
	bool empty;

	pthread_mutex_lock(&eq->lock);
	empty = STAILQ_EMPTY(&eq->events);
	pthread_mutex_unlock(&eq->lock);
	return empty ? 0 : -FI_EAGAIN;
}

static int eq_control(struct fid *fid, int command, void *argument)
{
	return xfi_waiter_control(FI_WAIT_FD, eq_of(fid)->fd, command, argument);
}

static int eq_close(struct fid *fid)
{
	struct xfi_eq *eq = eq_of(fid);

	if (atomic_load(&eq->users))
		return -FI_EBUSY;
	while (!STAILQ_EMPTY(&eq->events))
		remove_first(eq);
	close(eq->fd);
	pthread_mutex_destroy(&eq->lock);
	atomic_fetch_sub(&eq->fabric->users, 1);
	free(eq);
	return 0;
}

static struct fi_ops eq_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = eq_close,
	.bind = xfi_no_bind,
	.control = eq_control,
	.ops_open = xfi_no_ops_open,
};

static struct fi_ops_eq eq_ops = {
	.size = sizeof(struct fi_ops_eq),
	.read = eq_read,
	.readerr = eq_readerr,
	.write = eq_write,
	.sread = eq_sread,
	.strerror = eq_strerror,
};

int xfi_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **fid,
		void *context)
{
	struct xfi_eq *eq;
	int fd;

	if (!attr)
		return -FI_EINVAL;
	if (attr->flags & ~(FI_WRITE | FI_AFFINITY))
		return -FI_EBADFLAGS;
	if (attr->wait_obj != FI_WAIT_NONE && attr->wait_obj != FI_WAIT_UNSPEC &&
	    attr->wait_obj != FI_WAIT_FD && attr->wait_obj != FI_WAIT_YIELD)
		return -FI_ENOSYS;
	fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (fd < 0)
		return -errno;
	eq = calloc(1, sizeof(*eq));
	if (!eq) {
		close(fd);
		return -FI_ENOMEM;
	}
	eq->fd = fd;
	eq->writable = attr->flags & FI_WRITE;
	pthread_mutex_init(&eq->lock, NULL);
	STAILQ_INIT(&eq->events);
	eq->fabric = container_of(fabric, struct xfi_fabric, fid);
	atomic_fetch_add(&eq->fabric->users, 1);
	eq->fid.fid = (struct fid){ FI_CLASS_EQ, context, &eq_fid_ops };
	eq->fid.ops = &eq_ops;
	*fid = &eq->fid;
	return 0;
}
