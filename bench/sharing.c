// SPDX-License-Identifier: MIT
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <xpmem.h>
#include <xrma.h>

#include "sharing.h"

struct source *source;
uint64_t permit;

static enum {
	BY_NOTHING,
	BY_XRMA,
	BY_XPMEM,
	BY_MEMFD
} way;

static struct {
	typeof(xpmem_make) *make;
	typeof(xpmem_get) *get;
	typeof(xpmem_attach) *attach;
	typeof(xpmem_detach) *detach;
} xpmem;

static void load_xpmem(void)
{
	const char *path = getenv("XPMEM_LIB");
	void *library = path ? dlopen(path, RTLD_NOW) : NULL;

	if (!library)
		give_up("loading $XPMEM_LIB", path ? dlerror() : "it is not set");
	xpmem.make = dlsym(library, "xpmem_make");
	xpmem.get = dlsym(library, "xpmem_get");
	xpmem.attach = dlsym(library, "xpmem_attach");
	xpmem.detach = dlsym(library, "xpmem_detach");
	if (!xpmem.make || !xpmem.get || !xpmem.attach || !xpmem.detach)
		give_up(path, "this is no libxpmem");
}

static void allocate_memfd(void)
{
	int fd = memfd_create("bench", 0);

	require(fd >= 0 && !ftruncate(fd, source->bytes), "memfd_create");
	source->id = fd;
	source->address = mmap(NULL, source->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	require(source->address != MAP_FAILED, "mmap");
	number_pages(source->address, source->bytes);
}

static void allocate_numbered(void)
{
	if (way == BY_MEMFD)
		allocate_memfd();
	else
		source->address = new_buffer(source->bytes, source->huge);
}

/* The whole address space, as MPI libraries export it */
static void export(void)
{
	if (way == BY_XRMA) {
		require_ok(xrma_make(NULL, 0, 0600, XRMA_MAKE_WHOLE, &source->id), "xrma_make");
	} else if (way == BY_XPMEM) {
		load_xpmem();
		source->id = xpmem.make(NULL, XPMEM_MAXADDR_SIZE, XPMEM_PERMIT_MODE, (void *)0600);
		require((int64_t)source->id > 0, "xpmem_make");
	}
}

static void get_permit(void)
{
	char path[64];

	switch (way) {
	case BY_XRMA:
		require_ok(xrma_get(source->id, XRMA_GET_WRITE, &permit, NULL), "xrma_get");
		break;
	case BY_XPMEM:
		load_xpmem();
		permit = xpmem.get(source->id, XPMEM_RDWR, XPMEM_PERMIT_MODE, NULL);
		require((int64_t)permit > 0, "xpmem_get");
		break;
	case BY_MEMFD:
		snprintf(path, sizeof(path), "/proc/%d/fd/%d", source->pid, (int)source->id);
		permit = open(path, O_RDWR);
		require((int64_t)permit >= 0, path);
		break;
	case BY_NOTHING:
		break;
	}
}

struct process start_owner_of(void (*allocate)(void), size_t bytes, bool huge)
{
	struct process owner;

	if (method_is("xrma"))
		way = BY_XRMA;
	else if (method_is("xrma-xpmem") || method_is("XPMEM"))
		way = BY_XPMEM;
	else if (method_is("memfd"))
		way = BY_MEMFD;
	if (!source)
		source = new_shared(sizeof(*source));
	*source = (struct source){ .bytes = bytes, .huge = huge };
	owner = process_start();
	source->pid = owner.pid;
	process_call(owner, allocate);
	process_call(owner, export);
	return owner;
}

struct process start_owner(size_t bytes, bool huge)
{
	return start_owner_of(allocate_numbered, bytes, huge);
}

struct process start_peer(void)
{
	struct process peer = process_start();

	process_call(peer, get_permit);
	/* Let the kernel finish what earlier processes left to its workers. */
	usleep(50000);
	return peer;
}

char *attach(size_t offset, size_t bytes)
{
	uintptr_t address = (uintptr_t)source->address + offset;
	void *view = MAP_FAILED;

	if (way == BY_XRMA)
		require_ok(xrma_attach(permit, address, bytes, 0, &view), "xrma_attach");
	else if (way == BY_XPMEM)
		view = xpmem.attach((struct xpmem_addr){ permit, address }, bytes, NULL);
	else if (way == BY_MEMFD)
		view = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, permit, offset);
	require(view != MAP_FAILED, "attaching");
	return view;
}

void detach(char *view, size_t bytes)
{
	if (way == BY_XRMA)
		require_ok(xrma_detach(view), "xrma_detach");
	else
		require(!(way == BY_XPMEM ? xpmem.detach(view) : munmap(view, bytes)), "detaching");
}

void touch_forward(const char *view)
{
	const size_t pages = source->bytes / PAGE;

	for (size_t page = 0; page < pages; page++)
		check_page(view + page * PAGE, page);
}

bool source_is_huge(void)
{
	static const char label[] = "AnonHugePages:";
	size_t bytes = 0;
	char text[128];
	FILE *file;

	snprintf(text, sizeof(text), "/proc/%d/smaps_rollup", source->pid);
	file = fopen(text, "r");
	require(file, text);
	while (fgets(text, sizeof(text), file))
		if (!strncmp(text, label, strlen(label)))
			bytes = strtoul(text + strlen(label), NULL, 10) * KIB;
	fclose(file);
	if (bytes < source->bytes)
		fputs("A sample is left out: the kernel gave no transparent huge pages.\n", stderr);
	return bytes >= source->bytes;
}
