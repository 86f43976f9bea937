#include "read/inventory.hpp"

namespace sf {

StoreTotals count_totals(const Version& version) {
  StoreTotals totals;
  version.scan({}, Detail::listing, [&](const Entry& entry) {
    ++(entry.is_file() ? totals.files : entry.is_directory() ? totals.directories : totals.other_entries);
    if (entry.is_file()) totals.bytes += entry.size;
  });
  version.read([&](Bundle& bundle) {
    totals.format = bundle.format();
    totals.bundle_bytes = bundle.size_in_bytes();
    totals.retention = bundle.state().retention;
  });
  return totals;
}

std::vector<AggregateUsage> list_aggregate_usage(Store& store) {
  return store.read([](Bundle& bundle) {
    return measure_usage(bundle, {bundle, retention_cutoff(bundle, bundle.state().retention.keep_seconds)});
  });
}

}  // namespace sf
