// SPDX-License-Identifier: MIT
/*
 * Addresses, and what stands for them in fi_getinfo() and fi_av_insertsvc(): an address as text,
 * or a node that is this one and a service. service.c finds the endpoint behind a service.
 */
#include <ctype.h>
#include <inttypes.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

#include "core/objects.h"

#define SCHEME "xrma://"

/* Returns the length of the whole text, as snprintf() does. */
int xfi_name_print(const struct xfi_name *name, char *buffer, size_t size)
{
	return snprintf(buffer, size, SCHEME "%" PRIx64 "/%" PRIx64 "/%" PRIx64, name->node,
			name->segment, name->inbox);
}

static bool parse_field(const char **text, char terminator, uint64_t *value)
{
	char *end;

	if (!isxdigit((unsigned char)**text))
		return false;
	errno = 0;
	*value = strtoull(*text, &end, 16);
	*text = end + 1;
	return !errno && *value && *end == terminator;
}

static bool parse(const char *text, struct xfi_name *name)
{
	return parse_field(&text, '/', &name->node) && parse_field(&text, '/', &name->segment) &&
	       parse_field(&text, '\0', &name->inbox);
}

/* Only an address of this node can be bound. */
static bool can_bind(const struct addrinfo *address)
{
	int fd = socket(address->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool bound = fd >= 0 && !bind(fd, address->ai_addr, address->ai_addrlen);

	if (fd >= 0)
		close(fd);
	return bound;
}

static bool is_this_host(const char *host, uint64_t flags)
{
	struct addrinfo hints = { .ai_flags = flags & FI_NUMERICHOST ? AI_NUMERICHOST : 0,
				  .ai_socktype = SOCK_DGRAM };
	struct addrinfo *addresses;
	bool local = false;

	if (getaddrinfo(host, NULL, &hints, &addresses))
		return false;
	for (const struct addrinfo *at = addresses; at && !local; at = at->ai_next)
		local = can_bind(at);
	freeaddrinfo(addresses);
	return local;
}

/* FNV-1a, and never 0 */
static uint64_t hash(const char *text)
{
	uint64_t value = 0xcbf29ce484222325ULL;

	for (; *text; text++)
		value = (value ^ (unsigned char)*text) * 0x100000001b3ULL;
	return value | 1ULL << 63;
}

/*
 * Without a service, or with port 0, the name has no segment and is of no endpoint in particular.
 * Gives false, and logs why, if `node` is not this one.
 */
bool xfi_name_make(uint64_t this_node, const char *node, const char *service, uint64_t flags,
		   struct xfi_name *name)
{
	*name = (struct xfi_name){ .node = this_node };
	if (node && strncmp(node, SCHEME, strlen(SCHEME)) == 0) {
		if (!service && parse(node + strlen(SCHEME), name))
			return true;
		XFI_INFO(FI_LOG_CORE, "node '%s' is malformed, or comes with a service\n", node);
		return false;
	}
	if (node && !is_this_host(node, flags)) {
		XFI_INFO(FI_LOG_CORE, "node '%s' is not this host\n", node);
		return false;
	}
	if (service && strcmp(service, "0") != 0) {
		name->segment = hash(service);
		name->inbox = XFI_SERVICE;
	}
	return true;
}

/* In the abstract namespace, where a name goes with its socket. Returns the address's length. */
socklen_t xfi_socket_address(struct sockaddr_un *address, const char *kind, uint64_t id)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return offsetof(struct sockaddr_un, sun_path) + 1 +
	       snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1,
			"xrma-fi-%s-%016" PRIx64, kind, id);
}
