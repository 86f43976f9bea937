#include "bundle/bundle.hpp"

#include <tuple>

#include "bundle/schema.hpp"

namespace sf {
namespace {

bool has_bundle_header(const DatabaseHeader& header) {
  return header.is_sqlite() && header.application_id() == bundle_application_id;
}

}  // namespace

bool Bundle::is_bundle(const std::string& path) {
  return has_bundle_header(DatabaseHeader::of(File::open(path, O_RDONLY | O_NONBLOCK)));
}

void Bundle::check_header() {
  const DatabaseHeader& header = file_->header();
  if (!has_bundle_header(header)) throw Error{name(), ": is not an sftools bundle"};
  format_ = header.user_version();
  check_format_version(format_, name());
  if (header.is_torn() || !is_page_size(header.page_size())) {
    throw DamageError{
        name(), ": the bundle is damaged (",
        header.is_torn() ? "a commit was cut off, and its journal is gone" : "it has no page size",
        "); sfcheck --rebuild makes it anew"};
  }
  if (header.uses_write_ahead_log())
    throw DamageError{
        name(), ": has been switched to a write-ahead log; PRAGMA journal_mode = DELETE switches it back"};
}

std::unique_ptr<Bundle> Bundle::open(const std::string& path, const BundleOptions& options) {
  auto bundle = std::make_unique<Bundle>(std::make_unique<SharedFile>(path, options.file));
  bundle->history_ = options.history;
  bundle->shown_name_ = options.shown_name;
  bundle->fresh_state();
  return bundle;
}

std::unique_ptr<Bundle> Bundle::open(const std::string& path) {
  const BundleOptions defaults;
  return open(path, defaults);
}

std::unique_ptr<Bundle> Bundle::open_privately(const std::string& path, const BundleOptions& options) {
  std::unique_ptr<Bundle> bundle = open(path, options);
  const Reading scope{*bundle};
  bundle->file_->make_private();
  bundle->history_ = nullptr;
  return bundle;
}

void Bundle::copy_to(const File& file) {
  const Reading scope{*this};
  file_->copy_to(file);
}

std::unique_ptr<Bundle> Bundle::open_unpublished(const std::string& path, int64_t format, Disk& disk) {
  auto bundle = std::make_unique<Bundle>(path, disk);
  bundle->format_ = format;
  // The caller syncs the file before it gives it a name that others know.
  bundle->database_.script("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY");
  return bundle;
}

std::unique_ptr<Bundle> Bundle::create(const std::string& path, const StoreId& store,
                                       const std::string& data_location, int64_t format, Disk& disk) {
  std::unique_ptr<Bundle> bundle = open_unpublished(path, format, disk);
  Database& database = bundle->database_;
  database.script(concat("PRAGMA auto_vacuum = INCREMENTAL;", "BEGIN; PRAGMA application_id = ",
                         bundle_application_id, "; PRAGMA user_version = ", format, ';', bundle_schema,
                         death_index, ';', bundle->is_in_format_1() ? "" : format_2_schema));
  const Counters next;
  database.run("INSERT INTO store VALUES(?, ?, 0, 0, ?, ?, ?, ?, ?, 0)", store, data_location,
               default_keep_seconds, next.node, next.chunk, next.extent_list, next.seq);
  // A temporary bundle may grow large, and its journal with it.
  database.script(path.empty() ? "COMMIT; PRAGMA journal_mode = DELETE" : "COMMIT");
  bundle->fresh_state();
  return bundle;
}

void Bundle::upgrade() {
  if (!is_in_format_1()) return;
  database_.script(format_2_schema);
  format_ = format_version;
}

void Bundle::load_state() {
  // The file's header does not show an upgrade that only this connection has.
  if (is_in_format_1()) format_ = database_.value<int64_t>("PRAGMA user_version");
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
    features_are_known_ = false;
    forget_attributes();
    is_history_checked_ = false;
  }
  if (!features_are_known_ && !is_in_format_1()) {
    for (Rows rows = database_.query("SELECT name FROM features WHERE required"); rows.next();)
      require_feature(rows.bytes(0), name());
    features_are_known_ = true;
  }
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
    database_.script("PRAGMA cache_size = -16000; PRAGMA secure_delete = OFF; PRAGMA mmap_size = 0");
    if (file_) database_.do_without_journal();
    tuned_for_writing_ = true;
  } else if (++scopes_ == scopes_before_mapping) {
    database_.script("PRAGMA mmap_size = 2147418112");
  }
}

void Bundle::enter_file(bool writes, std::optional<double> wait_seconds) {
  if (!file_) return;
  const bool was_connected = std::exchange(is_connected_, false);
  const bool is_another_file = writes ? file_->begin_writing(wait_seconds) : file_->begin_reading();
  check_header();
  if (is_another_file || !was_connected) {
    database_.connect();
    forget_attributes();
    scopes_ = 0;
    tuned_for_writing_ = is_history_checked_ = false;
  }
  is_connected_ = true;
}

void Bundle::begin(bool writes, std::optional<double> wait_seconds) {
  try {
    for (;; end()) {
      const HistoryMark before = history_ ? history_->last() : HistoryMark{};
      enter_file(writes, wait_seconds);
      tune(writes);
      database_.run(writes ? "BEGIN IMMEDIATE" : "BEGIN");
      load_state();
      is_history_checked_ = is_history_checked_ || !history_ || history_->advance(*this, before);
      if (is_history_checked_) return;
    }
  } catch (...) {
    is_connected_ = false;
    end();
    throw;
  }
}

void Bundle::end() {
  database_.abandon_transaction();
  if (file_) file_->end();
}

Bundle::Reading::Reading(Bundle& bundle) : bundle_{bundle} {
  if (bundle_.depth_ == 0) bundle_.begin(false);
  ++bundle_.depth_;
}

Bundle::Reading::~Reading() {
  if (--bundle_.depth_ == 0) bundle_.end();
}

Bundle::Writing::Writing(Bundle& bundle, std::optional<double> wait_seconds) : bundle_{bundle} {
  bundle_.begin(true, wait_seconds);
  ++bundle_.depth_;
}

void Bundle::Writing::end_changes() {
  const BundleState& state = bundle_.state_;
  bundle_.database_.run(
      "UPDATE store SET head = ?, horizon = ?, keep = ?, next_node = ?, next_chunk = ?, next_extent_list = "
      "?, next_seq = ?,"
      " reference_sum = ?, data = ?",
      state.head, state.retention.horizon, state.retention.keep_seconds, state.next.node, state.next.chunk,
      state.next.extent_list, state.next.seq, state.reference_sum, state.data_location);
  bundle_.database_.run("COMMIT");
}

// Only a shared file can still drop what SQLite has committed.
void Bundle::Writing::prepare() {
  if (!bundle_.file_ || std::exchange(is_prepared_, true)) return;
  end_changes();
  bundle_.file_->prepare();
}

void Bundle::Writing::commit() {
  prepare();
  bundle_.file_ ? bundle_.file_->commit() : end_changes();
  is_committed_ = true;
}

Bundle::Writing::~Writing() {
  --bundle_.depth_;
  bundle_.end();
  bundle_.forget_attributes();
  if (!is_committed_) bundle_.is_connected_ = false;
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
  for (const auto& [id, known] : attributes_) {
    if (known != a) continue;
    last_attributes_ = {id, &known};
    return id;
  }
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
  if (const Reading scope{*this}; !thorough && database_.value<int64_t>("PRAGMA freelist_count") == 0) return;
  Writing scope{*this};
  // VACUUM must be a transaction of its own. The file takes all of them as one.
  database_.script(thorough ? "COMMIT; VACUUM; BEGIN" : "PRAGMA incremental_vacuum");
  scope.commit();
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
