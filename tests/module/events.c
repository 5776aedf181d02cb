// SPDX-License-Identifier: MIT
/* How a peer learns of a loss: poll(), the status page, SIGBUS, and doing without SIGBUS */
#include <poll.h>
#include <sys/epoll.h>

#include "helpers/helpers.h"

#define LENGTH (32 * PAGE)

static int poll_device(int timeout_ms)
{
	struct pollfd device = { .fd = xrma_fd(), .events = POLLIN };

	ASSERT_SYS(poll(&device, 1, timeout_ms));
	return device.revents;
}

static void assert_no_event(void)
{
	uint64_t permit, segment;

	ck_assert_int_eq(poll_device(0), 0);
	ASSERT_ERROR(xrma_next_event(&permit, &segment), EAGAIN);
}

static void assert_event(uint64_t permit, uint64_t segment)
{
	uint64_t reported_permit, reported_segment;

	ck_assert_int_eq(poll_device(0), POLLIN);
	ASSERT_OK(xrma_next_event(&reported_permit, &reported_segment));
	ck_assert_uint_eq(reported_permit, permit);
	ck_assert_uint_eq(reported_segment, segment);
}

TEST(a_sleeping_poll_wakes_when_the_segment_goes, .runs = 2)
{
	struct peer *owner = peer_start(), *peer = peer_start();
	uint64_t segment = PEER_CALL(owner, make_whole, 0600);
	uint64_t permit = PEER_CALL(peer, get_permit, segment, 0);

	PEER_CALL(peer, assert_no_event);
	PEER_BEGIN(peer, poll_device, -1);
	AWAIT(task_state(peer->pid) == 'S');
	ck_assert(!peer_is_done(peer));
	if (_i)
		peer_kill(owner);
	else
		ASSERT_OK(PEER_CALL(owner, xrma_remove, segment));
	ck_assert_int_eq(PEER_RESULT(peer, int), POLLIN);
	PEER_CALL(peer, assert_event, permit, segment);
	PEER_CALL(peer, assert_no_event);
	ASSERT_OK(PEER_CALL(peer, xrma_release, permit));
}

TEST(each_lost_permit_is_reported_once_unless_it_is_released)
{
	uint64_t lost = make_whole(0600), kept = make_whole(0600), permits[3], sum = 0;
	uint64_t bystander = get_permit(kept, 0), permit, segment;

	for (int i = 0; i < 3; i++)
		permits[i] = get_permit(lost, 0);
	ASSERT_OK(xrma_remove(lost));
	ASSERT_OK(xrma_release(permits[1]));
	for (int i = 0; i < 2; i++) {
		ASSERT_OK(xrma_next_event(&permit, &segment));
		ck_assert_uint_eq(segment, lost);
		sum += permit;
	}
	ck_assert_uint_eq(sum, permits[0] + permits[2]);
	assert_no_event();

	ASSERT_OK(xrma_check_permit(bystander));
	ASSERT_OK(xrma_remove(kept));
	ASSERT_OK(xrma_release(bystander));
	assert_no_event();
}

TEST(edge_triggered_epoll_fires_for_every_loss)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	int epoll = epoll_create1(0);

	ASSERT_SYS(epoll_ctl(epoll, EPOLL_CTL_ADD, xrma_fd(), &event));
	for (int i = 0; i < 3; i++) {
		uint64_t segment = make_whole(0600);

		get_permit(segment, 0);
		ck_assert_int_eq(epoll_wait(epoll, &event, 1, 0), 0);
		ASSERT_OK(xrma_remove(segment));
		ck_assert_int_eq(epoll_wait(epoll, &event, 1, 0), 1);
	}
}

TEST(the_status_page_counts_the_losses_of_its_process)
{
	struct import import = import_from(peer_start(), PAGE, 0);
	const volatile struct xrma_status *status = status_page();
	uint64_t losses;

	ASSERT_OK(xrma_release(get_permit(import.segment, 0)));
	ASSERT_OK(xrma_remove(make_whole(0600)));
	ck_assert_uint_eq(status->losses, 0);
	peer_exit(import.owner);
	losses = status->losses;
	ck_assert_uint_gt(losses, 0);
	ASSERT_OK(xrma_release(import.permit));
	ck_assert_uint_eq(status->losses, losses);
}

TEST(the_status_page_is_read_only_private_and_otherwise_blank)
{
	char *page = (char *)status_page();

	ck_assert(all_bytes_are(page, PAGE, 0));
	ck_assert_int_eq(try_store(page, 1), SIGSEGV);
	ASSERT_ERRNO(mprotect(page, PAGE, READ_WRITE), EACCES);
	ck_assert(mremap(page, PAGE, 2 * PAGE, MREMAP_MAYMOVE) == MAP_FAILED);
	ck_assert(!PEER_CALL(peer_start(), is_mapped, page));
}

TEST(a_status_page_mapped_late_or_again_shows_earlier_losses)
{
	struct xrma_ioc_map_status map = { .size = sizeof(map) };
	uint64_t segment = make_whole(0600);

	get_permit(segment, 0);
	ASSERT_OK(xrma_remove(segment));
	for (int i = 0; i < 2; i++) {
		struct xrma_status *status;

		ASSERT_SYS(ioctl(xrma_fd(), XRMA_IOC_MAP_STATUS, &map));
		status = (void *)(uintptr_t)map.out_address;
		ck_assert_uint_eq(status->losses, 1);
		madvise(status, PAGE, MADV_DONTNEED);
		ck_assert_uint_eq(status->losses, 1);
		ASSERT_SYS(munmap(status, PAGE));
	}
}

static char *expected_address;

static void exit_if_described(int number, siginfo_t *info, void *context __attribute__((unused)))
{
	_exit(number != SIGBUS || info->si_code != BUS_ADRERR || info->si_addr != expected_address);
}

static void load_with_handler(char *address)
{
	const struct sigaction action = { .sa_sigaction = exit_if_described,
					  .sa_flags = SA_SIGINFO };

	ASSERT_SYS(sigaction(SIGBUS, &action, NULL));
	expected_address = address;
	touch_pages(address, 1);
	_exit(2);
}

TEST(sigbus_names_the_address)
{
	struct share share = share_warm(LENGTH);

	ASSERT_OK(xrma_remove(share.segment));
	PEER_BEGIN(share.peer, load_with_handler, share.view + PAGE + 5);
	reap_success(share.peer->pid);
}

TEST(without_sigbus_a_dead_owner_shows_in_the_status_page)
{
	struct import import = import_from(peer_start(), 2 * HUGE_PAGE, XRMA_ATTACH_NO_SIGBUS);
	const volatile struct xrma_status *status = status_page();

	ASSERT_OK(xrma_check_attachment(import.view));
	peer_kill(import.owner);
	pattern_fill(import.view, import.length, 2);
	touch_pages(import.view, import.length);
	ck_assert_uint_gt(status->losses, 0);
	ASSERT_ERROR(xrma_check_attachment(import.view), ENXIO);
	ASSERT_OK(xrma_detach(import.view));
}

TEST(without_sigbus_a_bad_access_breaks_that_attachment_for_good, .runs = 2)
{
	struct import import = import_from(peer_start(), LENGTH, XRMA_ATTACH_NO_SIGBUS);
	char *other = attach(import.permit, 0, LENGTH, XRMA_ATTACH_NO_SIGBUS);
	const volatile struct xrma_status *status = status_page();

	ASSERT_OK(
		PEER_CALL(import.owner, mprotect, import.memory, PAGE, _i ? PROT_READ : PROT_NONE));
	ck_assert_int_eq(try_load(import.view + PAGE), 0);
	ck_assert_uint_eq(status->losses, 0);
	ck_assert_int_eq(_i ? try_store(import.view, 0) : try_load(import.view), 0);
	ck_assert_uint_eq(status->losses, 1);
	ASSERT_ERROR(xrma_check_attachment(import.view + LENGTH - 1), ENXIO);

	ASSERT_OK(PEER_CALL(import.owner, mprotect, import.memory, PAGE, READ_WRITE));
	memset(import.view, 0, LENGTH);
	ck_assert(pattern_matches(other, LENGTH, 1));
	ASSERT_ERROR(xrma_check_attachment(import.view), ENXIO);
	ASSERT_OK(xrma_check_attachment(other));
	ASSERT_OK(xrma_check_permit(import.permit));
	assert_no_event();
}

static char *broken_attachment(uint64_t segment, unsigned int flags)
{
	return attach(get_permit(segment, XRMA_GET_WRITE), 0, PAGE, XRMA_ATTACH_NO_SIGBUS | flags);
}

TEST(the_scratch_page_carries_nothing_between_processes)
{
	struct peer *other = peer_start_as(USER_BOB);
	uint64_t segment = make_range(find_hole(PAGE), PAGE, 0666);

	pattern_fill(broken_attachment(segment, 0), PAGE, 1);
	ck_assert(PEER_CALL(other, all_bytes_are, PEER_CALL(other, broken_attachment, segment, 0),
			    PAGE, 0));
	ck_assert_int_eq(try_store(broken_attachment(segment, XRMA_ATTACH_READ_ONLY), 1), SIGSEGV);
}

TEST(a_prefault_that_fails_breaks_nothing)
{
	char *view = broken_attachment(make_range(find_hole(PAGE), PAGE, 0600), 0);

	ASSERT_ERROR(xrma_prefault(view, PAGE, 0), ENXIO);
	ASSERT_OK(xrma_check_attachment(view));
}

TEST(without_sigbus_even_the_last_close_raises_no_signal)
{
	struct import import = import_from(peer_start(), LENGTH, XRMA_ATTACH_NO_SIGBUS);
	const volatile struct xrma_status *status = status_page();

	close(xrma_fd());
	ck_assert_int_eq(try_store(import.view, 0), 0);
	ck_assert_uint_gt(status->losses, 0);
	ck_assert(PEER_CALL(import.owner, pattern_matches, import.memory, LENGTH, 1));
}
