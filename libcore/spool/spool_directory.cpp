#include "spool/spool_directory.hpp"

#include <unistd.h>

#include <set>

#include "base/entry_path.hpp"
#include "bundle/catalog.hpp"
#include "commit/writer.hpp"
#include "io/disk.hpp"
#include "store/bundle_file.hpp"

namespace sf {
namespace {

constexpr std::string_view journal_prefix = "journal-";
constexpr std::string_view journal_magic = "SFSPOOL1";

File open_made_directory(Disk& disk, const std::string& path, const Access& access) {
  disk.make_directory(path, access);
  disk.sync_directory(directory_of(path));
  return open_directory(path, O_RDONLY);
}

/// Merging deletes files in the spool, which must not happen to a directory that has another use.
File open_spool(Store& store, const Access& access) {
  File directory = open_made_directory(store.disk(), spool_location(store.path()), access);
  bool is_empty = true;
  read_directory(directory, [&](const char*, unsigned char) { is_empty = false; });
  if (!is_empty && !has_spool(store.path()))
    throw Error{directory.name(), ": is in the way, since a writable mount needs this name for its spool"};
  return directory;
}

}  // namespace

bool SpoolDirectory::exists(const Store& store) {
  const auto status = status_if_exists(spool_location(store.path()));
  // One that this user cannot look into must be reported.
  return status && S_ISDIR(status->st_mode) &&
         status_if_exists(join_path(spool_location(store.path()), spool_mark_name));
}

SpoolDirectory::SpoolDirectory(Store& store)
    : store_{store},
      disk_{store.disk()},
      access_{store.access().for_writers()},
      directory_{open_spool(store, access_)},
      in_use_{disk_.open_or_create(join_path(directory_.name(), spool_mark_name), access_)},
      lock_{disk_.open_or_create(join_path(directory_.name(), "lock"), access_)} {
  // A mount needs a moment to learn that it has been unmounted.
  constexpr double unmount_seconds = 2;
  if (!lock_file(in_use_, unmount_seconds))
    throw BusyError{directory_.name(), ": a writable mount is using it, and merges it by itself"};
  lock_file(lock_, store.address().patience, concat(directory_.name(), ": a mount is still merging it"));
  const auto start = [&] {
    files_ = open_made_directory(disk_, join_path(directory_.name(), spool_files_name), access_);
    recover();
  };
  try {
    start();
  } catch (const Error& error) {
    // Merging is what frees the spool's room. Its writer puts the reserve back.
    if (!is_out_of_space(error) || !store.release_reserve()) throw;
    start();
  }
}

std::vector<uint64_t> SpoolDirectory::journal_numbers() const {
  std::vector<uint64_t> numbers;
  read_directory(directory_.open_at(".", O_RDONLY), [&](std::string_view name, unsigned char) {
    if (uint64_t number = 0;
        name.starts_with(journal_prefix) && parse_number(name.substr(journal_prefix.size()), number))
      numbers.push_back(number);
  });
  std::ranges::sort(numbers);
  return numbers;
}

// A checksum tells a record from the torn end that a power cut leaves. The changes name nodes by id, so the
// record also says in which history of the store.
std::string SpoolDirectory::framed(std::span<const SpoolOp> ops) const {
  const std::string bytes = encode(std::vector<SpoolOp>{ops.begin(), ops.end()}, store_.last_seen());
  return concat(bytes_of(static_cast<uint32_t>(bytes.size())), bytes_of(checksum_of(bytes)), bytes);
}

std::string SpoolDirectory::journal_path(uint64_t number) const {
  return join_path(directory_.name(), concat(journal_prefix, number));
}

std::string SpoolDirectory::read_journal(uint64_t number, std::vector<SpoolOp>& ops,
                                         HistoryMark& seen) const {
  const File file = File::open(journal_path(number), O_RDONLY);
  // Later changes build on these, and a later fsync reaches only the newest journal.
  disk_.sync(file);
  const std::string bytes = file.read_all();
  const std::string header = concat(journal_magic, bytes_of(store_.id()));
  if (!bytes.starts_with(header) || bytes.size() < header.size() + sizeof(Digest)) {
    throw Error{
        file.name(),
        ": is damaged, or belongs to another store; move the spool away to go on without its changes"};
  }
  std::string_view rest = std::string_view{bytes}.substr(header.size() + sizeof(Digest));
  constexpr size_t frame = 2 * sizeof(uint32_t);
  while (rest.size() >= frame) {
    const std::string_view record = rest.substr(frame, load<uint32_t>(rest));
    if (record.empty() || checksum_of(record) != load<uint32_t>(rest.data() + sizeof(uint32_t))) break;
    Decoder decoder{record};
    std::vector<SpoolOp> more = decoder.next<std::vector<SpoolOp>>();
    // Release 1.0 wrote no mark.
    if (!more.empty() && !decoder.done()) decoder(seen);
    std::ranges::move(more, std::back_inserter(ops));
    rest.remove_prefix(frame + record.size());
  }
  return "mount " + to_hex(bytes.substr(header.size(), sizeof(Digest)));
}

void SpoolDirectory::recover() {
  const std::vector<uint64_t> numbers = journal_numbers();
  if (!numbers.empty()) store_.pull();
  std::vector<SpoolOp> ops;
  HistoryMark seen;
  for (const uint64_t number : numbers) {
    // A transaction holds the journal whose token it has, and all before it.
    const std::string token = read_journal(number, ops, seen);
    if (store_.read([&](Bundle& bundle) { return has_token(bundle, token); })) ops.clear();
  }
  if (!ops.empty() && !store_.read([&](Bundle& bundle) { return seen.is_in(bundle); })) {
    throw Error{directory_.name(), ": has changes that follow transaction ",
                seen.txn,          " of a newer or a diverged copy of the store; their content is in ",
                files_.name(),     ", and moving the spool away goes on without them"};
  }
  number_ = numbers.empty() ? 0 : numbers.back();
  pending_ = std::move(ops);
  prepare_next({});
  open_next();
  in_doubt_ = false;
}

void SpoolDirectory::open_next() {
  ++number_;
  journal_ = std::exchange(next_journal_, {});
  journal_size_ = journal_.size();
  token_ = next_token_;
}

void SpoolDirectory::prepare_next(const std::vector<SpoolOp>& carried) {
  const Digest nonce = random_digest();
  next_token_ = "mount " + to_hex(bytes_of(nonce));
  next_journal_ = create_anew(join_path(directory_.name(), "unfinished-journal"));
  disk_.write(next_journal_, 0,
              concat(journal_magic, bytes_of(store_.id()), bytes_of(nonce), framed(carried)));
  disk_.sync(next_journal_);
  if (!carried.empty()) disk_.sync_directory(files_.name());
  disk_.rename(next_journal_.name(), journal_path(number_ + 1));
  next_journal_.set_name(journal_path(number_ + 1));
  disk_.sync_directory(directory_.name());
}

bool SpoolDirectory::take_back_next() {
  store_.pull();
  if (store_.read([&](Bundle& bundle) { return has_token(bundle, token_); })) return false;
  const std::string unused = std::exchange(next_journal_, {}).name();
  if (!unused.empty()) disk_.remove(unused);
  disk_.sync_directory(directory_.name());
  return true;
}

void SpoolDirectory::switch_to_next(std::vector<SpoolOp> carried) {
  open_next();
  pending_ = std::move(carried);
  // Oldest first: the last one has the token that says they are all merged.
  for (const uint64_t number : journal_numbers()) {
    if (number >= number_) break;
    disk_.remove(journal_path(number));
    disk_.sync_directory(directory_.name());
  }
}

void SpoolDirectory::append(std::span<const SpoolOp> ops) {
  // By offset, so that the next record overwrites one that a full disk cut short.
  const std::string record = framed(ops);
  disk_.write(journal_, journal_size_, record);
  journal_size_ += record.size();
  pending_.append_range(ops);
}

void SpoolDirectory::sync() {
  disk_.sync_directory(files_.name());
  disk_.sync(journal_);
}

File SpoolDirectory::create_anew(const std::string& path) {
  try {
    return disk_.create(path, access_);
  } catch (const IoError& error) {
    if (error.code != EEXIST) throw;
  }
  disk_.remove(path);
  return disk_.create(path, access_);
}

File SpoolDirectory::create_file(NodeId id) {
  return create_anew(join_path(files_.name(), file_name(id)));
}

File SpoolDirectory::start_file() {
  return create_anew(join_path(files_.name(), "unfinished"));
}

void SpoolDirectory::keep_file(File& file, NodeId id, bool durably) {
  const std::string path = join_path(files_.name(), file_name(id));
  if (durably) disk_.sync(file);
  disk_.rename(file.name(), path);
  file.set_name(path);
}

void SpoolDirectory::sync_file(const File& file) {
  disk_.sync(file);
  disk_.sync_directory(files_.name());
}

void SpoolDirectory::sweep() {
  std::set<NodeId> kept;
  for (const SpoolOp& op : pending_) kept.insert(op.entry.id);
  read_directory(files_.open_at(".", O_RDONLY), [&](const char* name, unsigned char) {
    if (NodeId id; !parse_number(name, id.value) || !kept.contains(id))
      disk_.remove(join_path(files_.name(), name));
  });
}

}  // namespace sf
