#pragma once

/// The rows that ended by transaction ?1 and that no tag holds.
#define SF_EXPIRABLE \
  " FROM nodes WHERE died <= ?1 AND NOT EXISTS (SELECT 1 FROM tags WHERE txn >= born AND txn < died)"
