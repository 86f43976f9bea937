#include "store/store.hpp"

#include <fcntl.h>

#include <bit>

#include "base/entry_path.hpp"
#include "io/file.hpp"
#include "store/bundle_file.hpp"
#include "store/own_files.hpp"

namespace sf {
namespace {

std::string bundle_path(const StoreAddress& address) {
  if (address.bundle.empty()) throw UsageError{"the bundle's name is empty"};
  if (is_url(address.bundle)) throw UsageError{"a bundle is a local file; give the URL with --data"};
  struct stat status{};
  const bool is_link = ::lstat(address.bundle.c_str(), &status) == 0 && S_ISLNK(status.st_mode);
  return is_link ? resolved_path(address.bundle) : address.bundle;
}

bool bundle_exists(const std::string& path) {
  const std::optional<struct stat> status = status_if_exists(path);
  if (status && !S_ISREG(status->st_mode)) throw Error{path, ": is not an sftools bundle"};
  return status.has_value();
}

std::shared_ptr<Storage> storage_for(const StoreAddress& address, const std::string& own_location) {
  if (address.storage) return address.storage;
  return open_storage(address.data.empty() ? own_location : address.data, address.cache,
                      {address.disk, address.sharing.value_or(Sharing::nobody)});
}

NewBundle start_bundle(const StoreAddress& address, const std::string& path, const Storage& storage,
                       const StoreInfo& info) {
  const Access access =
      Access::of(path).value_or(storage.access().value_or(Access{address.sharing.value_or(Sharing::nobody)}));
  return {path, info, location_to_record(path, storage.location()), access, {address.disk, address.patience}};
}

void refuse_doubt(const std::string& bundle, const RecordedLocation& own) {
  if (own.rival.empty()) return;
  throw Error{bundle,       ": records the data location ",
              own.location, ", and has the copy ",
              own.rival,    " beside it; say which is its own with sfstream pull --data"};
}

void start_store(Storage& storage, const Patience& patience) {
  storage.prepare();
  const auto lock = storage.lock(patience);
  const bool has_log = !storage.list(segments_folder).empty() || !storage.list(checkpoints_folder).empty();
  if (read_store_info(storage)) return;
  if (has_log) throw DamageError{storage.location(), ": has a log but no ", store_info_name};
  const std::unique_ptr<Upload> upload = storage.upload();
  upload->write(0, encode_store_info(random_digest()));
  upload->publish(store_info_name);
}

}  // namespace

StoreAddress anchored(StoreAddress address) {
  for (std::string* path : {&address.bundle, &address.data, &address.cache.directory}) {
    if (!path->empty() && !is_url(*path) && !path->starts_with('/'))
      *path = join_path(resolved_path("."), *path);
  }
  return address;
}

StoreInfo required_store_info(Storage& storage) {
  if (const std::optional<StoreInfo> info = read_store_info(storage)) return *info;
  throw MissingError{storage.location(), ": holds no store (", store_info_name,
                     " is missing); --data names the data location, and sfstream pull with --data records "
                     "one that has moved"};
}

std::unique_ptr<Store> Store::preview(const StoreAddress& address) {
  if (bundle_exists(bundle_path(address))) return std::make_unique<Store>(address);
  const std::shared_ptr<Storage> storage = storage_for(address, default_data_location(bundle_path(address)));
  return std::unique_ptr<Store>{new Store{storage, read_store_info(*storage)}};
}

Store::Store(const StoreAddress& address, IfAbsent if_absent)
    : address_{address}, path_{bundle_path(address)} {
  bundle_options_.file.disk = address.disk;
  bundle_options_.file.patience = address.patience;
  if (!bundle_exists(path_)) unused_look_ = make_bundle(if_absent);
  const BundleState& state = pool_.emplace_back(Bundle::open(path_, bundle_options_))->state();
  id_ = state.store;
  const RecordedLocation own = find_recorded_location(path_, state.data_location, id_);
  storage_ = storage_for(address_, own.location);
  if (address_.data.empty()) rival_location_ = own.rival;
}

Store::Store(std::shared_ptr<Storage> storage, std::optional<StoreInfo> info)
    : storage_{std::move(storage)},
      id_{info.value_or(StoreInfo{}).id},
      paired_{true},
      private_{Bundle::create("", id_, "")},
      only_private_{true} {
  if (info) log().catch_up(*private_);
}

std::optional<LogEnd> Store::make_bundle(IfAbsent if_absent) {
  const std::shared_ptr<Storage> storage = storage_for(address_, default_data_location(path_));
  if (if_absent == IfAbsent::fail) {
    const bool has_data = !address_.data.empty() || status_if_exists(storage->location());
    throw Error{path_, ": no such bundle",
                has_data ? "; sfcheck --rebuild makes it from the data location" : ""};
  }
  if (!status_if_exists(directory_of(path_))) throw IoError{"create", path_, ENOENT};
  if (if_absent == IfAbsent::create && !read_store_info(*storage)) start_store(*storage, address_.patience);
  const StoreInfo info = required_store_info(*storage);
  NewBundle made = start_bundle(address_, path_, *storage, info);
  LogEnd end = Log{*storage, info.id}.catch_up(made.bundle());
  paired_ = made.install();
  return paired_ && storage->is_remote() ? std::optional{std::move(end)} : std::nullopt;
}

TxnId rebuild_bundle(const StoreAddress& address, Observer& observer) {
  const std::string path = bundle_path(address);
  std::optional<BundleState> old;
  if (bundle_exists(path)) {
    if (!Bundle::is_bundle(path))
      throw Error{path, ": is not an sftools bundle; move it away to make one under this name"};
    try {
      old = Bundle::open(path)->state();
    } catch (const DamageError&) {
      observer.note("the old bundle cannot be read");
    }
  }
  const RecordedLocation own =
      find_recorded_location(path, old ? old->data_location : "", old ? old->store : StoreId{});
  if (address.data.empty()) refuse_doubt(path, own);
  const std::shared_ptr<Storage> storage = storage_for(address, own.location);
  const StoreInfo info = required_store_info(*storage);
  if (old && old->store != info.id)
    throw Error{path, ": is the bundle of another store than the one in ", storage->location()};

  NewBundle made = start_bundle(address, path, *storage, info);
  Log log{*storage, info.id};
  log.catch_up(made.bundle());
  TxnId head = made.bundle().state().head;
  if (old && old->head > head) {
    throw DamageError{
        path,
        ": knows transaction ",
        old->head,
        ", and the log ends at ",
        head,
        "; if the data location is an older copy, move the bundle away, and otherwise run sfcheck --repair"};
  }
  made.sync();
  made.replace([&] {
    log.catch_up(made.bundle());
    head = made.bundle().state().head;
  });
  return head;
}

Store::Lease::~Lease() {
  if (!pooled_) return;
  const std::lock_guard lock{store_.pool_mutex_};
  store_.pool_.push_back(std::move(pooled_));
}

Store::Lease Store::borrow() {
  if (only_private_) return Lease{*this};
  {
    const std::lock_guard lock{pool_mutex_};
    if (!pool_.empty()) {
      Lease lease{*this, std::move(pool_.back())};
      pool_.pop_back();
      return lease;
    }
  }
  return {*this, Bundle::open(path_, bundle_options_)};
}

Store::Lease Store::newest() {
  check_pairing();
  Lease copy{*this};
  if (!only_private_) {
    storage_->forget();
    Lease shared = borrow();
    const TxnId head = shared->fresh_state().head;
    // The view holds on to the file as it was, which would cost the next writer a copy.
    if (private_ && private_->state().head <= head) private_.reset();
    if (!private_ && despite_folding(*storage_, [&] { return log().after(head).bodies.empty(); }))
      return shared;
    if (!private_) private_ = Bundle::open_privately(path_, bundle_options_);
  }
  log().catch_up(*private_);
  return copy;
}

std::unique_ptr<Bundle> Store::private_bundle() {
  std::unique_ptr<Bundle> bundle =
      path_.empty() ? Bundle::create("", id_, "") : Bundle::open_privately(path_, bundle_options_);
  if (id_ == StoreId{}) return bundle;
  catch_up(*bundle);
  return bundle;
}

LogEnd Store::catch_up(Bundle& bundle, std::optional<double> wait_seconds) {
  // The log's files name their store too, which saves a request.
  if (!is_remote() || !bundle.fresh_state().head) check_pairing();
  try {
    LogEnd end = log().catch_up(bundle, end_of_time, wait_seconds);
    paired_ = true;
    return end;
  } catch (const DamageError&) {
    check_pairing();
    throw;
  }
}

LogEnd Store::catch_up_to_write(Bundle& bundle) {
  std::optional<LogEnd> look = std::exchange(unused_look_, std::nullopt);
  return look ? std::move(*look) : catch_up(bundle);
}

void Store::pull_after_opening() {
  if (!std::exchange(unused_look_, std::nullopt)) pull();
}

void Store::pull() {
  const Lease bundle = borrow();
  catch_up(*bundle);
  // Other SQLites need write access, or cannot read at all, until a dead writer's journal is played back.
  if (!only_private_ && status_if_exists(journal_path(path_)) && bundle->can_write())
    Bundle::Writing{*bundle};
}

void Store::follow() {
  if (!borrow()->can_write()) return follow_privately();
  try {
    catch_up(*borrow(), 0);
  } catch (const BusyError&) {
    return;
  }
}

void Store::follow_privately() {
  if (path_.empty()) return;
  const Lease current = newest();
  only_private_ = private_ != nullptr;
}

bool Store::uses_default_location() const {
  return storage_->location() == default_data_location(path_);
}

RecordedLocation Store::own_location() {
  return find_recorded_location(path_, borrow()->fresh_state().data_location, id_);
}

bool Store::uses_own_location() {
  return location_to_record(path_, storage_->location()) ==
         location_to_record(path_, own_location().location);
}

bool Store::adopt_location() {
  if (address_.data.empty()) return false;
  const RecordedLocation own = own_location();
  const bool is_gone = !is_url(own.location) && !open_storage(own.location)->find(store_info_name);
  if (!is_gone && own.rival.empty()) return false;
  const Lease bundle = borrow();
  Bundle::Writing scope{*bundle};
  bundle->state().data_location = location_to_record(path_, storage_->location());
  scope.commit();
  return true;
}

void Store::keep_reserve() {
  // Freeing space changes pages of the bundle, and each goes to the journal first. Removed rows grow, and a
  // rewritten aggregate needs room beside the old one.
  const uint64_t bundle_size = read([](Bundle& bundle) { return bundle.size_in_bytes(); });
  const uint64_t for_metadata = 3 * std::bit_ceil(bundle_size) + 4 * MiB;
  storage_->keep_reserve(
      {std::clamp<uint64_t>(std::bit_ceil(bundle_size / 32), 512 * KiB, 16 * MiB), for_metadata + 64 * MiB});
  const auto data = is_remote() ? std::nullopt : status_if_exists(storage_->location());
  if (const auto bundle = status_if_exists(path_); bundle && (!data || data->st_dev != bundle->st_dev))
    Reserve{disk(), bundle_reserve_location(path_)}.keep({0, for_metadata}, access());
}

bool Store::release_reserve() {
  const bool released = storage_->release_reserve();
  return Reserve{disk(), bundle_reserve_location(path_)}.release() || released;
}

bool Store::owns(const std::string& path) const {
  const std::string resolved = resolved_path(path);
  const std::optional<File> directory = File::open_if_exists(directory_of(resolved), O_PATH);
  const OwnFiles own{*this};
  return directory ? own.covers(*KnownDirectory::of(*directory), name_of(resolved))
                   : own.covers_path(resolved);
}

void Store::check_pairing() {
  if (paired_) return;
  if (required_store_info(*storage_).id != id_)
    throw Error{storage_->location(), ": holds another store than ", path_};
  paired_ = true;
}

Claims Store::start_writing() {
  if (!paired_ && is_remote()) unused_look_ = catch_up(*borrow());
  check_pairing();
  refuse_doubt(path_, {storage_->location(), rival_location_});
  return storage_->start_writing();
}

}  // namespace sf
