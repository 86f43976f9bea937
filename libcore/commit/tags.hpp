#pragma once

#include "commit/transaction.hpp"

namespace sf {

/// Throws UsageError unless `name` can be a tag.
void check_tag_name(std::string_view name);
/// Throws unless the tag is free, already names `txn`, or may be moved.
void check_tag_can_name(Bundle& bundle, const std::string& name, TxnId txn, bool force);
void set_tag(Transaction& transaction, const std::string& name, TxnId txn, bool force);

}  // namespace sf
