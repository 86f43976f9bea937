#pragma once

#include "log/log.hpp"
#include "store/address.hpp"
#include "store/bundle_file.hpp"

namespace sf {

/// The address's bundle, with a symlink resolved.
std::string bundle_path(const StoreAddress& address);
/// Throws if something other than a file is there.
bool bundle_exists(const std::string& path);
/// An empty bundle that is to become the one at `path`.
NewBundle start_bundle(const StoreAddress& address, const std::string& path, const Storage& storage,
                       const StoreInfo& info);
/// Throws if the bundle at this path may belong to a copy of its data.
void refuse_doubt(const std::string& bundle, const RecordedLocation& own);

/// Whether the location has an aggregate that the bundle knows, and that came after its log ends. Then the
/// log has lost its end, since an older copy has no such.
bool has_later_aggregates(Log log, Bundle& bundle);

/// Makes the bundle anew from the data location alone, and returns its last transaction.
TxnId rebuild_bundle(const StoreAddress& given, Observer& observer);

}  // namespace sf
