#include "preload/shim/record/findings.h"

#include <string.h>

#include "preload/shim/base/message.h"
#include "preload/shim/base/session.h"
#include "preload/shim/record/notes.h"
#include "preload/shim/transport/channel.h"

enum {
	MAX_FINDINGS = 32
};

struct allocator_finding {
	enum ht_note_kind kind;
	char text[640];
};

/* Added to under ht_process.findings_lock. An entry below the count never changes. */
static struct allocator_finding findings[MAX_FINDINGS];
static _Atomic size_t finding_count;

static bool keep(const struct allocator_finding *finding)
{
	for (size_t i = 0; i < finding_count; i++)
		if (strcmp(findings[i].text, finding->text) == 0)
			return false;
	if (finding_count < MAX_FINDINGS) {
		findings[finding_count] = *finding;
		finding_count++;
	}
	return true;
}

void ht_add_finding(enum ht_note_kind kind, const char *const *parts)
{
	struct allocator_finding finding = { .kind = kind };
	if (kind == HT_NOTE_WARNING && ht_is_traced())
		ht_control->scan.hints.has_untraced_allocator = true;
	ht_join_parts(finding.text, sizeof(finding.text), parts);
	ht_lock(&ht_process.findings_lock);
	bool is_new = keep(&finding);
	ht_unlock(&ht_process.findings_lock);
	if (is_new)
		ht_record_text(kind, finding.text);
}

void ht_findings_repeat(void)
{
	for (size_t i = 0; i < finding_count; i++)
		ht_record_text(findings[i].kind, findings[i].text);
}

void ht_findings_forget(void)
{
	finding_count = 0;
}
