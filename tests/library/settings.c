// SPDX-License-Identifier: MIT
#include <inttypes.h>

#include "helpers/helpers.h"

static struct xrma_settings settings;

static int read_settings(void)
{
	return xrma_settings_read(&settings, sizeof(settings));
}

TEST(the_defaults_are_as_documented_and_blank_variables_leave_them)
{
	setenv("XRMA_CACHE_BYTES", "", 1);
	setenv("XRMA_PIN_POLICY", " \r", 1);
	take_stderr();
	ASSERT_OK(read_settings());
	ck_assert_uint_eq(settings.cache_regions, 4096);
	ck_assert_uint_eq(settings.cache_bytes, 256 * GIB);
	ck_assert_uint_eq(settings.cache_alignment, 2 * MIB);
	ck_assert_uint_eq(settings.pin_policy, XRMA_PIN_NO);
	ck_assert_uint_eq(settings.log_level, XRMA_LOG_WARN);
	ck_assert_str_eq(take_stderr(), "");
}

TEST(each_variable_sets_its_field)
{
	setenv("XRMA_CACHE_REGIONS", "17", 1);
	setenv("XRMA_CACHE_BYTES", "512 MiB", 1);
	setenv("XRMA_CACHE_ALIGNMENT", "1g", 1);
	setenv("XRMA_PIN_POLICY", "Try", 1);
	setenv("XRMA_LOG_LEVEL", "ERROR", 1);
	ASSERT_OK(read_settings());
	ck_assert_uint_eq(settings.cache_regions, 17);
	ck_assert_uint_eq(settings.cache_bytes, 512 * MIB);
	ck_assert_uint_eq(settings.cache_alignment, GIB);
	ck_assert_uint_eq(settings.pin_policy, XRMA_PIN_TRY);
	ck_assert_uint_eq(settings.log_level, XRMA_LOG_ERROR);
}

TEST(sizes_read_as_people_write_them)
{
	static const struct {
		const char *text;
		uint64_t value;
	} sizes[] = {
		{ "0", 0 },
		{ "4096", 4096 },
		{ "010", 10 },
		{ "4096 bytes", 4096 },
		{ "7B", 7 },
		{ "64k", 64 * KIB },
		{ "512M", 512 * MIB },
		{ "512 MiB", 512 * MIB },
		{ "512mb", 512 * MIB },
		{ "512Mi", 512 * MIB },
		{ " 512\tM \r\n", 512 * MIB },
		{ "512\u00a0MiB", 512 * MIB },
		{ "512\u202fMB\u00a0", 512 * MIB },
		{ "1g", GIB },
		{ "1.5 GiB", 1536 * MIB },
		{ ".25G", 256 * MIB },
		{ "0.1K", 102 },
		{ "2T", 2048 * GIB },
		{ "15E", 15ULL << 60 },
		{ "18446744073709551615", UINT64_MAX },
		{ "inf", XRMA_UNLIMITED },
		{ "INF", XRMA_UNLIMITED },
		{ "Infinity", XRMA_UNLIMITED },
		{ "unlimited", XRMA_UNLIMITED },
	};

	ASSERT_OK(read_settings());
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		settings.cache_bytes = 1;
		xrma_settings_set(&settings, "XRMA_CACHE_BYTES", sizes[i].text);
		ck_assert_msg(settings.cache_bytes == sizes[i].value, "'%s' gave %" PRIu64,
			      sizes[i].text, settings.cache_bytes);
	}
}

TEST(choices_have_their_usual_synonyms)
{
	static const char *const yes[] = { "yes", "Y", "on", "True", "1" };
	static const char *const no[] = { "no", "n", "OFF", "false", "0" };

	ASSERT_OK(read_settings());
	for (size_t i = 0; i < ARRAY_SIZE(yes); i++) {
		ASSERT_OK(xrma_settings_set(&settings, "XRMA_PIN_POLICY", yes[i]));
		ck_assert_uint_eq(settings.pin_policy, XRMA_PIN_YES);
		ASSERT_OK(xrma_settings_set(&settings, "XRMA_PIN_POLICY", no[i]));
		ck_assert_uint_eq(settings.pin_policy, XRMA_PIN_NO);
	}
	ASSERT_OK(xrma_settings_set(&settings, "XRMA_LOG_LEVEL", "off"));
	ck_assert_uint_eq(settings.log_level, XRMA_LOG_NONE);
	ASSERT_OK(xrma_settings_set(&settings, "XRMA_LOG_LEVEL", "warning"));
	ck_assert_uint_eq(settings.log_level, XRMA_LOG_WARN);
}

static void assert_refused(const char *name, const char *value)
{
	const struct xrma_settings before = settings;
	const char *message;

	setenv(name, value, 1);
	ck_assert_msg(xrma_md_open(NULL, &md) == -EINVAL, "%s='%s' was taken", name, value);
	message = take_stderr();
	ASSERT_CONTAINS(message, name);
	ASSERT_CONTAINS(message, value);
	unsetenv(name);

	ASSERT_ERROR(xrma_settings_set(&settings, name, value), EINVAL);
	ASSERT_CONTAINS(take_stderr(), name);
	ck_assert_mem_eq(&settings, &before, sizeof(before));
}

TEST(a_bad_or_ambiguous_value_is_refused_by_name)
{
	static const char *const sizes[] = {
		"lots",	 "-1",	  "M",	    ".",   ".G",   "1.5",   "1.024",
		"1,5G",	 "1,024", "1 024",  "1e6", "0x10", "1..5G", "1G5",
		"1 M B", "12Q",	  "\"1G\"", "50%", "infx", "16E",   "18446744073709551616",
	};

	take_stderr();
	ASSERT_OK(read_settings());
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		assert_refused("XRMA_CACHE_BYTES", sizes[i]);
		assert_refused("XRMA_CACHE_REGIONS", sizes[i]);
	}
	assert_refused("XRMA_CACHE_ALIGNMENT", "3M");
	assert_refused("XRMA_CACHE_ALIGNMENT", "2K");
	assert_refused("XRMA_CACHE_ALIGNMENT", "2T");
	assert_refused("XRMA_CACHE_ALIGNMENT", "0");
	assert_refused("XRMA_CACHE_ALIGNMENT", "inf");
	assert_refused("XRMA_PIN_POLICY", "always");
	assert_refused("XRMA_PIN_POLICY", "yesno");
	assert_refused("XRMA_LOG_LEVEL", "3");
}

TEST(a_message_stays_on_one_line)
{
	take_stderr();
	setenv("XRMA_CACHE_BYTES", "1G\rXRMA_PIN_POLICY=no\n\033[2J", 1);
	ASSERT_ERROR(read_settings(), EINVAL);
	ASSERT_CONTAINS(take_stderr(), "XRMA_CACHE_BYTES is '1G?XRMA_PIN_POLICY=no??[2J'");
}

TEST(an_unknown_variable_is_named)
{
	static const char *const names[] = { "XRMA_CACHE_BYTE", "XRMA_LOGLEVEL", "XRMA_PIN",
					     "xrma_pin_policy", "XRMA_COLOUR" };

	take_stderr();
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const char *message;

		setenv(names[i], "1", 1);
		ASSERT_OK(read_settings());
		message = take_stderr();
		ASSERT_CONTAINS(message, names[i]);
		ASSERT_CONTAINS(message, " is not a setting");
		unsetenv(names[i]);

		ASSERT_ERROR(xrma_settings_set(&settings, names[i], "1"), ENOENT);
		ASSERT_CONTAINS(take_stderr(), names[i]);
	}
}

TEST(other_tools_variables_get_no_warning)
{
	static const char *const names[] = { "XRMA_ROOT", "XRMA_VERSION", "XRMA_LIBDIR",
					     "RDMA_LOG_LEVEL", "UCX_LOG_LEVEL" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		setenv(names[i], "1", 1);
	setenv("XRMA_MANUAL", "/opt/xrma/man", 1);
	take_stderr();
	ASSERT_OK(read_settings());
	ck_assert_str_eq(take_stderr(), "");
}

static void assert_field_refused(const char *field)
{
	ASSERT_ERROR(xrma_md_open(&settings, &md), EINVAL);
	ASSERT_CONTAINS(take_stderr(), field);
	ASSERT_OK(read_settings());
}

TEST(a_bad_field_is_refused_by_name)
{
	take_stderr();
	assert_field_refused("xrma_settings.size");
	settings.cache_alignment = 3 * MIB;
	assert_field_refused("cache_alignment");
	settings.pin_policy = 3;
	assert_field_refused("pin_policy");
	settings.log_level = 5;
	assert_field_refused("log_level");
	ASSERT_ERROR(xrma_settings_read(&settings, sizeof(settings) - 1), EINVAL);
}

TEST(a_newer_struct_is_taken_only_if_its_new_fields_are_zero)
{
	struct {
		struct xrma_settings known;
		uint64_t newer;
	} longer = { .newer = 1 };

	ASSERT_OK(xrma_settings_read(&longer.known, sizeof(longer)));
	ASSERT_OK(xrma_md_open(&longer.known, &md));
	close_domain();
	longer.newer = 1;
	ASSERT_ERROR(xrma_md_open(&longer.known, &md), E2BIG);
}

TEST(the_log_level_chooses_the_messages, .runs = XRMA_LOG_DEBUG + 1)
{
	static const char *const levels[] = { "none", "error", "warn", "info", "debug" };
	static const char *const messages[] = { [XRMA_LOG_ERROR] = "but must be",
						[XRMA_LOG_WARN] = "is not a setting",
						[XRMA_LOG_INFO] = "paged on demand",
						[XRMA_LOG_DEBUG] = "registered 1 bytes" };
	const char *log;

	setenv("XRMA_LOG_LEVEL", levels[_i], 1);
	setenv("XRMA_CACHE_SIZE", "1", 1);
	change_parameter("max_pins", 0);
	take_stderr();
	ASSERT_OK(read_settings());
	ASSERT_ERROR(xrma_settings_set(&settings, "XRMA_PIN_POLICY", "?"), EINVAL);
	ASSERT_OK(xrma_md_open(&settings, &md));
	ASSERT_OK(xrma_mem_deregister(must_register(&settings, 1, XRMA_MEM_PIN_TRY)));
	close_domain();
	log = take_stderr();
	for (int level = XRMA_LOG_ERROR; level <= XRMA_LOG_DEBUG; level++)
		ck_assert_msg(!!strstr(log, messages[level]) == (level <= _i), "%s", log);
}
