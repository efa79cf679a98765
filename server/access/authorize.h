#pragma once

// Checks requests against a principal's rights, and hides from it the keys that it may not read.
// The engine knows nothing of rights.
//
// Threads: any.

#include "baton/key_range.h"
#include "baton/status.h"
#include "proto/request.h"
#include "server/access/principal.h"
#include "txn/common/caller.h"

namespace baton::server {

// Looks at every key that the request names, on both branches of an Apply. Locking is writing.
// Takes the keys that the principal may not lock out of a retry token.
Status Authorize(const Principal& principal, wire::Verb verb, wire::Arguments& arguments);

// It may if it may write all the lease's keys, or owns one that has none. Those keys change, so the
// engine asks this at the moment of use, through LeaseRights.
bool MayUseLease(const Principal& principal, std::string_view owner, const LeaseKeys& keys);

// A range must be readable as a whole. Leaving keys out would make counts and scans lie.
Status AuthorizeRead(const Principal& principal, const KeyRange& range);

// The failure without any key that the principal may not read. Such keys come from the rest of a
// deadlock's cycle, and from between the keys of a read set that has been coarsened.
Status Redact(const Principal& principal, const Status& status);

}  // namespace baton::server
