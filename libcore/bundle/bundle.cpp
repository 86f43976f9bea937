#include "bundle/bundle.hpp"

#include <tuple>

#include "bundle/schema.hpp"

namespace sf {
namespace {

constexpr size_t user_version_offset = 60;
constexpr size_t application_id_offset = 68;

uint32_t header_field(const std::string& header, size_t offset) {
  return __builtin_bswap32(load<uint32_t>(header.data() + offset));
}

bool has_bundle_header(const std::string& header) {
  return header.starts_with("SQLite format 3") &&
         header_field(header, application_id_offset) == bundle_application_id;
}

}  // namespace

bool Bundle::is_bundle(const std::string& path) {
  return has_bundle_header(Database{path}.file_header());
}

void Bundle::check_header() {
  const std::string header = database_.file_header();
  if (!has_bundle_header(header)) throw Error{name(), ": is not an sftools bundle"};
  format_ = header_field(header, user_version_offset);
  check_format_version(format_, name());
}

std::unique_ptr<Bundle> Bundle::open(const std::string& path, Disk& disk,
                                     std::shared_ptr<KnownHistory> history) {
  auto bundle = std::make_unique<Bundle>(path, disk);
  bundle->history_ = std::move(history);
  bundle->check_header();
  bundle->fresh_state();
  return bundle;
}

std::unique_ptr<Bundle> Bundle::create(const std::string& path, const StoreId& store,
                                       const std::string& data_location, int64_t format, Disk& disk) {
  auto bundle = std::make_unique<Bundle>(path, disk);
  bundle->format_ = format;
  Database& database = bundle->database_;
  // The caller syncs the file before it gives it a name that others know.
  database.script(
      concat("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY; PRAGMA auto_vacuum = INCREMENTAL;",
             "BEGIN; PRAGMA application_id = ", bundle_application_id, "; PRAGMA user_version = ", format,
             ';', bundle_schema, bundle->keeps_root() ? root_schema : ""));
  const Counters next;
  database.run("INSERT INTO store VALUES(?, ?, 0, 0, ?, ?, ?, ?, ?, 0)", store, data_location,
               default_keep_seconds, next.node, next.chunk, next.extent_list, next.seq);
  // A temporary bundle may grow large, and its journal with it.
  database.script(path.empty() ? "COMMIT; PRAGMA journal_mode = DELETE" : "COMMIT");
  bundle->fresh_state();
  return bundle;
}

std::unique_ptr<Bundle> Bundle::private_copy() {
  auto copy = std::make_unique<Bundle>("", Disk::real());
  // Large enough that a reader with no free space can still follow a store of millions of files.
  copy->database_.script("PRAGMA cache_size = -200000; PRAGMA journal_mode = MEMORY");
  copy->tuned_for_writing_ = true;
  copy->format_ = format_;
  const Reading scope{*this};
  copy->database_.copy_from(database_);
  copy->fresh_state();
  return copy;
}

void Bundle::load_state() {
  const auto summary = [&] {
    return std::tuple{state_.store, state_.head, state_.next.seq, state_.reference_sum};
  };
  const auto known = summary();
  Rows row = database_.query(
      "SELECT id, data, head, horizon, keep, next_node, next_chunk, next_extent_list, next_seq, "
      "reference_sum FROM store");
  if (!row.next()) throw DamageError{name(), ": the bundle is damaged (it names no store)"};
  row.read(state_.store, state_.data_location, state_.head, state_.retention.horizon,
           state_.retention.keep_seconds, state_.next.node, state_.next.chunk, state_.next.extent_list,
           state_.next.seq, state_.reference_sum);
  if (summary() != known) {
    forget_attributes();
    is_history_checked_ = false;
  }
  if (history_ && !is_history_checked_) history_->advance(*this);
  is_history_checked_ = true;
}

const BundleState& Bundle::fresh_state() {
  const Reading scope{*this};
  return state_;
}

void Bundle::tune(bool writes) {
  if (tuned_for_writing_) return;
  // Mapping the file pays for many look-ups, and costs a run that makes one.
  constexpr int scopes_before_mapping = 6;
  if (writes) {
    // The cache holds a commit's pages, so readers are locked out only while they are written.
    database_.script("PRAGMA cache_size = -16000; PRAGMA secure_delete = OFF; PRAGMA mmap_size = 0");
    // Below EXTRA, a power cut can bring the journal back, which then undoes the last commit.
    if (history_) database_.script("PRAGMA synchronous = EXTRA");
    tuned_for_writing_ = true;
  } else if (++scopes_ == scopes_before_mapping) {
    database_.script("PRAGMA mmap_size = 2147418112");
  }
}

// A bundle that was only removed is still good to read.
bool Bundle::follow_replacement() {
  if (!history_ || !database_.was_replaced() || !status_if_exists(name())) return false;
  database_.abandon_transaction();
  database_.open();
  forget_attributes();
  scopes_ = 0;
  tuned_for_writing_ = is_history_checked_ = false;
  check_header();
  return true;
}

void Bundle::begin(bool writes) {
  try {
    follow_replacement();
    // A writer may have waited for the very process that replaced the file.
    do {
      tune(writes);
      database_.run(writes ? "BEGIN IMMEDIATE" : "BEGIN");
    } while (writes && follow_replacement());
    load_state();
  } catch (...) {
    database_.abandon_transaction();
    throw;
  }
}

Bundle::Reading::Reading(Bundle& bundle) : bundle_{bundle} {
  if (bundle_.depth_ == 0) bundle_.begin(false);
  ++bundle_.depth_;
}

Bundle::Reading::~Reading() {
  if (--bundle_.depth_ == 0) bundle_.database_.abandon_transaction();
}

Bundle::Writing::Writing(Bundle& bundle) : bundle_{bundle} {
  bundle_.begin(true);
  ++bundle_.depth_;
}

void Bundle::Writing::commit() {
  const BundleState& state = bundle_.state_;
  bundle_.database_.run(
      "UPDATE store SET head = ?, horizon = ?, keep = ?, next_node = ?, next_chunk = ?, next_extent_list = "
      "?, next_seq = ?,"
      " reference_sum = ?, data = ?",
      state.head, state.retention.horizon, state.retention.keep_seconds, state.next.node, state.next.chunk,
      state.next.extent_list, state.next.seq, state.reference_sum, state.data_location);
  bundle_.database_.run("COMMIT");
}

Bundle::Writing::~Writing() {
  --bundle_.depth_;
  bundle_.database_.abandon_transaction();
  bundle_.forget_attributes();
}

void Bundle::forget_attributes() {
  attributes_.clear();
  last_attributes_ = {0, nullptr};
}

const Attributes& Bundle::attributes(int64_t id) {
  if (last_attributes_.second != nullptr && last_attributes_.first == id) return *last_attributes_.second;
  auto found = attributes_.find(id);
  if (found == attributes_.end()) {
    Rows row = database_.query(
        "SELECT mode, uid, gid, device, linked, origin, xattrs FROM attributes WHERE id = ?", id);
    if (!row.next()) throw DamageError{name(), ": the bundle is damaged (attributes ", id, " are missing)"};
    Attributes read;
    row.read(read.mode, read.uid, read.gid, read.device, read.linked, read.origin, read.xattrs);
    if (attributes_.size() >= 256) forget_attributes();
    found = attributes_.emplace(id, std::move(read)).first;
  }
  last_attributes_ = {id, &found->second};
  return found->second;
}

int64_t Bundle::intern(const Attributes& a) {
  if (last_attributes_.second != nullptr && *last_attributes_.second == a) return last_attributes_.first;
  auto id = database_.value<int64_t>(
      "SELECT id FROM attributes WHERE (mode, uid, gid, device, linked, origin, xattrs) = (?, ?, ?, ?, ?, ?, "
      "?)",
      a.mode, a.uid, a.gid, a.device, a.linked, a.origin, Blob{a.xattrs});
  if (id == 0) {
    database_.run("INSERT INTO attributes VALUES(NULL, ?, ?, ?, ?, ?, ?, ?)", a.mode, a.uid, a.gid, a.device,
                  a.linked, a.origin, Blob{a.xattrs});
    id = database_.value<int64_t>("SELECT last_insert_rowid()");
  }
  attributes(id);
  return id;
}

uint64_t Bundle::size_in_bytes() {
  const Reading scope{*this};
  return database_.value<uint64_t>("PRAGMA page_count") * database_.value<uint64_t>("PRAGMA page_size");
}

void Bundle::shrink(bool thorough) {
  if (database_.value<int64_t>("PRAGMA freelist_count") > 0) database_.script("PRAGMA incremental_vacuum");
  if (!thorough) return;
  try {
    database_.script("VACUUM");
  } catch (const DatabaseError& error) {
    // Repacking needs room for a second copy, and can wait for a day when there is some.
    if (!error.full) throw;
  }
}

void Bundle::check_structure() {
  if (const auto verdict = database_.value<std::string>("PRAGMA integrity_check(1)"); verdict != "ok") {
    throw DamageError{name(), ": the bundle is damaged (", verdict, ')'};
  }
  // The comparison with the log takes a death at 0 for none.
  if (database_.value<bool>(
          "SELECT 1 FROM nodes WHERE died IS NOT NULL AND (typeof(died) <> 'integer' OR died <= 0)"))
    throw DamageError{name(), ": the bundle is damaged (a name ends in no transaction)"};
}

}  // namespace sf
