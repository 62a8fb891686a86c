/* The words of the records that describe a scan for leaks, as heaptrace-format(5) lists them. */
#pragma once

enum ht_scan_cause {
	HT_SCAN_AT_EXIT,
	HT_SCAN_ON_REQUEST,
	HT_SCAN_CAUSE_COUNT
};

enum ht_root_kind {
	HT_ROOT_GLOBAL,
	HT_ROOT_STACK,	 /* With the thread's registers. */
	HT_ROOT_TLS,	 /* With the values of the thread's keys. */
	HT_ROOT_MAPPING, /* Memory that the program has mapped for itself. */
	HT_ROOT_OTHER,
	HT_ROOT_KIND_COUNT
};

/* The word that stands for the value in a recording. */
const char *ht_root_kind_word(enum ht_root_kind kind);
