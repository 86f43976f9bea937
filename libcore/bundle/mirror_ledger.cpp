#include "bundle/mirror_ledger.hpp"

namespace sf {
namespace {

// What release 1.0 wrote comes first, and may be all there is.
std::string encode_placed(const Placed& placed) {
  std::string bytes;
  Encoder out{bytes};
  out(placed.entry);
  for (const DiskMark* mark : {&placed.mark, &placed.replaced}) out(mark->inode, mark->size, mark->mtime);
  for (const DiskMark* mark : {&placed.mark, &placed.replaced}) {
    // Of a fixed width, so that SQLite can write a new ctime in place.
    out.raw(bytes_of(mark->ctime.nanoseconds));
    out(mark->ctime.seconds, mark->checksums.has_value());
    if (mark->checksums) out(*mark->checksums);
  }
  return bytes;
}

Placed decode_placed(std::string_view bytes) {
  Placed placed;
  Decoder in{bytes};
  in(placed.entry);
  for (DiskMark* mark : {&placed.mark, &placed.replaced}) in(mark->inode, mark->size, mark->mtime);
  if (in.done()) return placed;
  for (DiskMark* mark : {&placed.mark, &placed.replaced}) {
    mark->ctime.nanoseconds = load<uint32_t>(in.raw(sizeof(uint32_t)));
    in(mark->ctime.seconds);
    if (in.next<bool>()) in(mark->checksums.emplace());
  }
  return placed;
}

}  // namespace

MirrorLedger::MirrorLedger(const std::string& path, const std::string& owner) : database_{path} {
  constexpr int64_t application_id = 0x53464d31;  // "SFM1"
  const DatabaseHeader header = DatabaseHeader::of(File::open(path, O_RDONLY));
  if (header.bytes != DatabaseHeader{}.bytes && header.application_id() != application_id)
    throw Error{path, ": is not the state of a mirror"};
  // A mirror that was just killed may not have let go yet.
  database_.wait_at_most(2000);
  try {
    database_.script(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = TRUNCATE; PRAGMA cache_size = -16000; BEGIN "
        "EXCLUSIVE");
  } catch (const BusyError&) {
    throw BusyError{path, ": another mirror is at work on this directory"};
  }
  if (database_.value<int64_t>("PRAGMA application_id") == 0) {
    database_.script(concat("PRAGMA application_id = ", application_id,
                            "; CREATE TABLE mirror(owner TEXT, txn INT); CREATE TABLE placed(path TEXT "
                            "PRIMARY KEY, state BLOB) WITHOUT ROWID"));
    database_.run("INSERT INTO mirror VALUES(?, 0)", owner);
    commit();
  }
  if (database_.value<std::string>("SELECT owner FROM mirror") != owner)
    throw Error{path, ": is the state of a mirror of another store or directory"};
  database_.script("CREATE TABLE IF NOT EXISTS history(id INTEGER PRIMARY KEY, txn INT, digest BLOB)");
}

TxnId MirrorLedger::complete_at() {
  return database_.value<TxnId>("SELECT txn FROM mirror");
}

void MirrorLedger::set_complete_at(TxnId txn) {
  database_.run("UPDATE mirror SET txn = ?", txn);
}

std::optional<HistoryMark> MirrorLedger::history() {
  Rows row = database_.query("SELECT txn, digest FROM history");
  if (!row.next()) return std::nullopt;
  HistoryMark history;
  row.read(history.txn, history.digest);
  return history;
}

void MirrorLedger::set_history(const HistoryMark& history) {
  database_.run("INSERT OR REPLACE INTO history VALUES(1, ?, ?)", history.txn, history.digest);
}

std::optional<Placed> MirrorLedger::find(std::string_view path) {
  Rows row = database_.query("SELECT state FROM placed WHERE path = ?", path);
  return row.next() ? std::optional{decode_placed(row.bytes(0))} : std::nullopt;
}

void MirrorLedger::put(std::string_view path, const Placed& placed) {
  const std::string state = encode_placed(placed);
  database_.run("INSERT INTO placed VALUES(?1, ?2) ON CONFLICT(path) DO UPDATE SET state = ?2", path,
                Blob{state});
}

void MirrorLedger::erase(std::string_view path) {
  database_.run("DELETE FROM placed WHERE path = ?", path);
}

void MirrorLedger::scan_paths(const std::function<void(std::string_view)>& visit) {
  for (Rows rows = database_.query("SELECT path FROM placed"); rows.next();) visit(rows.bytes(0));
}

void MirrorLedger::commit() {
  database_.script("COMMIT; BEGIN");
}

}  // namespace sf
