/* SPDX-License-Identifier: MIT */
/* What the module's tests have in common. A helper that cannot do its job fails the test. */
#ifndef TESTS_MODULE_HELPERS_H
#define TESTS_MODULE_HELPERS_H

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "support/support.h"

/* What one PMD maps, or one page table: 2, 32 or 512 MiB with pages of 4, 16 or 64 KiB */
#define HUGE_PAGE huge_page_size()
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define UNKNOWN_ID 0x1234567890abcdefULL
#define DISK "/mnt/ext4"
#define THP_SETTINGS "/sys/kernel/mm/transparent_hugepage/"

/* sharing.c: libxrma's calls, for where they have to succeed */
uint64_t make_range(const void *address, size_t length, unsigned int mode);
uint64_t make_whole(unsigned int mode);
uint64_t get_permit(uint64_t segment, unsigned int flags);
char *attach(uint64_t permit, uint64_t offset, size_t length, unsigned int flags);
uint64_t pin(const void *address, size_t length);
struct xrma_ioc_query query(void);
/* What xrma_get() returns */
int try_get(uint64_t segment, unsigned int flags);
/* Without libxrma, so that the test decides when it is closed */
int open_device(void);
const volatile struct xrma_status *status_page(void);

/* The caller's memory, attached for writing in a peer */
struct share {
	struct peer *peer;
	char *memory;
	size_t length;
	uint64_t segment;
	uint64_t permit; /* the peer's */
	char *view; /* in the peer */
};

struct share share_with(struct peer *peer, void *memory, size_t length);
/* A new peer, and new memory with pattern 1, on which the peer has writable page-table entries */
struct share share_warm(size_t length);

/* The peer finds the pattern, by loads and by the copy call. */
#define ASSERT_PEER_SEES(share, seed) assert_peer_sees(__FILE__, __LINE__, share, seed)
/* Each side sees the other's stores. It leaves the pattern `seed`, and the peer's entries warm. */
#define ASSERT_COHERENT(share, seed) assert_coherent(__FILE__, __LINE__, share, seed)
void assert_peer_sees(const char *file, int line, const struct share *share, unsigned int seed);
void assert_coherent(const char *file, int line, const struct share *share, unsigned int seed);
bool copy_matches(uint64_t permit, uint64_t offset, size_t length, unsigned int seed);
int copy_pattern_to(uint64_t permit, uint64_t offset, size_t length, unsigned int seed);
#define PEER_COUNTER(peer, name) PEER_CALL(peer, own_counter, XRMA_COUNTER_##name)
#define OWN_COUNTER(name) own_counter(XRMA_COUNTER_##name)
#define NODE_COUNTER(name) node_counter(XRMA_COUNTER_##name)

/* The other way round: a peer's memory, with pattern 1, attached and warm in the caller */
struct import {
	struct peer *owner;
	char *memory; /* in the owner */
	size_t length;
	uint64_t segment;
	uint64_t permit;
	char *view;
};

struct import import_from(struct peer *owner, size_t length, unsigned int attach_flags);
/* The same, from a new peer that gets its memory from `map`, and with nothing touched */
struct import cold_import(char *(*map)(size_t, unsigned int), size_t length);

/* memory.c: kinds of memory, and what the kernel says about them */
size_t huge_page_size(void);
char *map_aligned(size_t length);
/* Holding a pattern, in transparent huge pages, in pages of hugetlbfs, or in small pages */
char *map_thp(size_t length, unsigned int seed);
char *map_hugetlb(size_t length, int sharing, unsigned int seed);
/* As map_hugetlb(), in pages of any size that the kernel offers */
char *map_hugetlb_of(size_t page_size, size_t length, int sharing, unsigned int seed);
char *map_small(size_t length, unsigned int seed);
char *map_file(int fd, size_t length, int protection, int sharing);
/* Puts new, untouched memory in the place of the old. */
void map_over(void *address, size_t length);
/* An address range with nothing in it, nor next to it */
char *find_hole(size_t length);
/* Unlinked files that hold a pattern: in memory, and written back to a disk */
int memory_file(size_t length, unsigned int seed);
int disk_file(size_t length, unsigned int seed);
/* Reads the disk itself, around the page cache, after writing back what is dirty. */
bool disk_matches(int fd, size_t length, unsigned int seed);

bool is_mapped(const void *address);
uint64_t page_frame(const void *address);
size_t resident_pages(const void *address, size_t length);
size_t swapped_pages(const void *address, size_t length);
bool is_thp(const void *address);
/* Asks the kernel to reclaim the range now. */
void page_out(void *address, size_t length);
/* Pages it out until all of it is in swap. */
void swap_out(void *address, size_t length);
void touch_pages(const char *address, size_t length);
void run_shrinkers(void);

/* tasks.c */
pthread_t start_thread(void *(*function)(void *), void *argument);
void *join_thread(pthread_t thread);
/* fork(), after which the child has to call _exit() */
pid_t start_child(void);
/* The letter that ps shows, such as S or Z */
char task_state(pid_t pid);
/* Becomes a program that sleeps. Descriptors without close-on-exec stay open. */
void exec_sleeper(void);
void await_exec(pid_t pid);
/* A userfaultfd on which first touches of the range wait, whether by the kernel or a program */
int trap_missing_pages(void *address, size_t length);
/* Returns the address of the next such touch. */
char *await_trapped_fault(int trap);
void supply_pattern(int trap, void *address, size_t length, unsigned int seed);
/* Moves the caller to a memory cgroup of that name, whose directory is returned. */
const char *enter_cgroup(const char *name);

#endif /* TESTS_MODULE_HELPERS_H */
