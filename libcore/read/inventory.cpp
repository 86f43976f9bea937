#include "read/inventory.hpp"

#include "io/directory.hpp"
#include "io/metadata.hpp"
#include "store/other_bundles.hpp"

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
    totals.has_pending_purge = !last_purge(bundle).is_erased;
  });
  for (const std::string& bundle : bundles_with_spool(version.store())) {
    // A spool is only for those who may write.
    const std::string path = join_path(spool_location(bundle), spool_files_name);
    const File files{::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), path};
    if (!files) continue;
    read_directory(files, [&](const char* name, unsigned char) {
      const std::optional<struct stat> status = status_at_if_exists(files, name);
      totals.pending_files += status ? 1 : 0;
      totals.pending_bytes += status ? status->st_size : 0;
    });
  }
  return totals;
}

std::vector<AggregateUsage> list_aggregate_usage(Store& store) {
  return store.read([](Bundle& bundle) {
    return measure_usage(bundle, {bundle, retention_cutoff(bundle, bundle.state().retention.keep_seconds)});
  });
}

}  // namespace sf
