// Allocations on the cards and pinned ones on the host, and copies between them.

#include "tests/ascend_sim/acl/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "tests/ascend_sim/acl/stream.h"
#include "tests/ascend_sim/core/element.h"

namespace kiln::ascend_sim {
namespace {

constexpr int kHost = -1;
constexpr int kInvalid = ACL_ERROR_RT_PARAM_INVALID;
constexpr uint64_t kFirstDeviceAddress = 0x12c000000000;
// Between allocations, so that running off the end of one does not reach the next.
constexpr uint64_t kGap = 1 << 20;

class Allocation;
std::map<uint64_t, Allocation*>& allocations = *new std::map<uint64_t, Allocation*>;
uint64_t next_device_address = kFirstDeviceAddress;

class Allocation {
 public:
  Allocation(int device, uint64_t size) : device(device), size(size) {
    void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    Require(pages != MAP_FAILED, ACL_ERROR_RT_MEMORY_ALLOCATION, "the host has no ", size,
            " bytes");
    madvise(pages, size, MADV_HUGEPAGE);
    bytes_ = static_cast<uint8_t*>(pages);
    if (device == kHost) {
      address = reinterpret_cast<uint64_t>(Bytes(0, size));
    } else {
      // Aligned to 64 bytes, as promised, and to no more.
      address = next_device_address + 64;
      next_device_address += (size / kGap + 2) * kGap;
    }
    allocations[address] = this;
  }
  ~Allocation() {
    allocations.erase(address);
    munmap(bytes_, size);
  }

  // Poisons as late as it can, so that the unused end of a large pool costs nothing.
  uint8_t* Bytes(uint64_t offset, uint64_t count) {
    if (offset + count > poisoned_) {
      std::memset(bytes_ + poisoned_, kPoison, offset + count - poisoned_);
      poisoned_ = offset + count;
    }
    return bytes_ + offset;
  }

  const int device;
  const uint64_t size;
  uint64_t address;
  void* handle;

 private:
  uint8_t* bytes_;
  uint64_t poisoned_ = 0;
};

Allocation* Containing(uint64_t address) {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  Allocation* allocation = (--after)->second;
  return address - allocation->address < allocation->size ? allocation : nullptr;
}

uint64_t AddressOf(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

uint64_t Footprint(uint64_t size) {
  return (size + 31) / 32 * 32 + (settings().chip.is_950() ? 0 : 32);
}

uint64_t FreeBytes(int device) {
  uint64_t free = settings().memory_bytes;
  for (const auto& [address, allocation] : allocations) {
    if (allocation->device == device) free -= Footprint(allocation->size);
  }
  return free;
}

void Allocate(int device, size_t size, void** pointer) {
  void*& result = NotNull(pointer);
  Require(size > 0, ACL_ERROR_INVALID_PARAM, "the size is 0");
  if (device != kHost) {
    const uint64_t free = OutOfMemoryInjected() ? 0 : FreeBytes(device);
    Require(size <= free && Footprint(size) <= free, ACL_ERROR_RT_MEMORY_ALLOCATION,
            "out of memory: ", size, " bytes wanted, ", free, " free");
  }
  const auto allocation = std::make_shared<Allocation>(device, size);
  allocation->handle =
      RegisterObject(device == kHost ? "host_memory" : "device_memory", allocation);
  result = reinterpret_cast<void*>(allocation->address);
}

void Free(void* pointer, bool host) {
  Require(pointer != nullptr, ACL_ERROR_INVALID_PARAM, "the pointer is null");
  const auto found = allocations.find(AddressOf(pointer));
  Require(found != allocations.end() && (found->second->device == kHost) == host, kInvalid,
          "the pointer is not that of a live allocation");
  UnregisterObject(found->second->handle);
}

// One end of a copy or a fill. It is checked when the work is queued, and again when it runs.
class Region {
 public:
  Region(const void* pointer, size_t size, bool on_device)
      : address_(AddressOf(pointer)),
        size_(size),
        device_(on_device ? CurrentContext()->device : kHost) {
    Require(pointer != nullptr, ACL_ERROR_INVALID_PARAM, "a pointer is null");
    if (const Allocation* allocation = Containing(address_)) handle_ = allocation->handle;
    Require(on_device || address_ < kFirstDeviceAddress || address_ >= next_device_address,
            kInvalid, "a device address is given as the host's");
    Bytes(kInvalid);
  }

  bool pageable() const { return device_ == kHost && handle_ == nullptr; }

  uint8_t* Bytes(int code) const {
    if (pageable()) return reinterpret_cast<uint8_t*>(address_);
    Require(device_ != kHost || Lookup("host_memory", handle_), code,
            "the pinned memory was freed");
    return DeviceBytes(device_, address_, size_, code);
  }

 private:
  uint64_t address_;
  size_t size_;
  int device_;
  const void* handle_ = nullptr;
};

struct Transfer {
  Transfer(void* to, size_t room, const void* from, size_t size, aclrtMemcpyKind kind)
      : target(to, size, kind == ACL_MEMCPY_HOST_TO_DEVICE || kind == ACL_MEMCPY_DEVICE_TO_DEVICE),
        source(from, size, kind >= ACL_MEMCPY_DEVICE_TO_HOST),
        size(size) {
    Require(kind <= ACL_MEMCPY_DEVICE_TO_DEVICE, ACL_ERROR_INVALID_PARAM, "unknown kind of copy");
    Require(size <= room, ACL_ERROR_INVALID_PARAM, size, " bytes do not fit in ", room);
  }
  void operator()() const {
    std::memmove(target.Bytes(ACL_ERROR_RT_DEVICE_MEM_ERROR),
                 source.Bytes(ACL_ERROR_RT_DEVICE_MEM_ERROR), size);
  }

  Region target, source;
  size_t size;
};

std::function<void()> Fill(void* pointer, size_t room, int32_t value, size_t size) {
  Require(size <= room, ACL_ERROR_INVALID_PARAM, size, " bytes do not fit in ", room);
  const Allocation* allocation = Containing(AddressOf(pointer));
  const Region target(pointer, size, !allocation || allocation->device != kHost);
  return [=] { std::memset(target.Bytes(ACL_ERROR_RT_DEVICE_MEM_ERROR), value, size); };
}

}  // namespace

uint8_t* DeviceBytes(int device, uint64_t address, uint64_t bytes, int code) {
  Allocation* allocation = Containing(address);
  if (allocation == nullptr || allocation->device != device) {
    Fail(code, "the address 0x", absl::Hex(address), " is in no live allocation of device ",
         device);
  }
  const uint64_t offset = address - allocation->address;
  Require(bytes <= allocation->size - offset, code, bytes, " bytes at offset ", offset,
          " run past the end of an allocation of ", allocation->size);
  return allocation->Bytes(offset, bytes);
}

extern "C" aclError aclrtMalloc(void** pointer, size_t size, aclrtMemMallocPolicy) {
  return Serve(__func__, [&] { Allocate(CurrentContext()->device, size, pointer); });
}

extern "C" aclError aclrtMallocHost(void** pointer, size_t size) {
  return Serve(__func__, [&] {
    CurrentContext();
    Allocate(kHost, size, pointer);
  });
}

extern "C" aclError aclrtFree(void* pointer) {
  return Serve(__func__, [&] {
    CurrentContext();
    Free(pointer, /*host=*/false);
  });
}

extern "C" aclError aclrtFreeHost(void* pointer) {
  return Serve(__func__, [&] {
    CurrentContext();
    Free(pointer, /*host=*/true);
  });
}

extern "C" aclError aclrtGetMemInfo(aclrtMemAttr, size_t* free, size_t* total) {
  return Serve(__func__, [&] {
    NotNull(free) = FreeBytes(CurrentContext()->device);
    NotNull(total) = settings().memory_bytes;
  });
}

extern "C" aclError aclrtGetHardwareSyncAddr(void** address) {
  return Serve(__func__, [&] {
    Require(!settings().chip.is_950(), ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "a 950 has none");
    NotNull(address) = reinterpret_cast<void*>(SyncAddress(CurrentContext()->device));
  });
}

// It waits for no stream.
extern "C" aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t size,
                                aclrtMemcpyKind kind) {
  return Serve(__func__, [&] {
    CurrentContext();
    if (size > 0) Transfer(to, room, from, size, kind)();
  });
}

extern "C" aclError aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t size,
                                     aclrtMemcpyKind kind, aclrtStream handle) {
  return Serve(__func__, [&] {
    const std::shared_ptr<Stream> stream = CurrentStream(handle);
    if (size == 0) return;
    const Transfer transfer(to, room, from, size, kind);
    stream->Enqueue(transfer);
    if (transfer.target.pageable() || transfer.source.pageable()) {
      stream->Synchronize("aclrtMemcpyAsync");
    }
  });
}

extern "C" aclError aclrtMemset(void* pointer, size_t room, int32_t value, size_t size) {
  return Serve(__func__, [&] { Fill(pointer, room, value, size)(); });
}

extern "C" aclError aclrtMemsetAsync(void* pointer, size_t room, int32_t value, size_t size,
                                     aclrtStream stream) {
  return Serve(__func__, [&] { CurrentStream(stream)->Enqueue(Fill(pointer, room, value, size)); });
}

}  // namespace kiln::ascend_sim
