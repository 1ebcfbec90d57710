//! Asks a device about itself.

use opencl3::device::{
    CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, CL_FP_DENORM,
    Device as ClDevice,
};
use opencl3::platform::Platform;

use crate::opencl::device_info::{DeviceInfo, DeviceKind, Hardware, SubGroups};
use crate::query::DeviceId;

pub(super) fn describe(id: DeviceId, device: &ClDevice) -> DeviceInfo {
    let platform = device.platform().and_then(|id| Platform::new(id).name());
    let one_line = |text: String| text.trim().replace(char::is_control, " ");
    let extensions = device.extensions().unwrap_or_default();
    let has = |extension: &str| extensions.split_whitespace().any(|name| name == extension);
    DeviceInfo {
        id,
        kind: kind_of(device),
        memory: device.global_mem_size().unwrap_or(0) as usize,
        largest_buffer: device.max_mem_alloc_size().unwrap_or(0) as usize,
        compute_units: device.max_compute_units().unwrap_or(1).max(1) as usize,
        fp64: device.double_fp_config().unwrap_or(0) != 0,
        platform: one_line(platform.unwrap_or_default()),
        name: one_line(device.name().unwrap_or_default()),
        hardware: Hardware {
            is_integrated: device.host_unified_memory().unwrap_or(false),
            flushes_f32: device.single_fp_config().unwrap_or(0) & CL_FP_DENORM == 0,
            sub_groups: sub_groups(device, has),
            uuid: (has("cl_khr_device_uuid").then(|| uuid(device))).flatten(),
            pci_address: pci_address(device, has),
        },
    }
}

fn kind_of(device: &ClDevice) -> DeviceKind {
    match device.dev_type().unwrap_or(0) {
        bits if bits & CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
        bits if bits & CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
        bits if bits & CL_DEVICE_TYPE_ACCELERATOR != 0 => DeviceKind::Accelerator,
        _ => DeviceKind::Other,
    }
}

fn sub_groups(device: &ClDevice, has: impl Fn(&str) -> bool) -> Option<SubGroups> {
    let is_version_3 = || {
        device
            .version()
            .is_ok_and(|text| text.starts_with("OpenCL 3"))
    };
    if has("cl_nv_device_attribute_query") {
        Some(SubGroups::Ptx {
            major: compute_capability(device)?,
        })
    } else if has("cl_khr_subgroup_shuffle") && has("cl_khr_subgroup_ballot") && is_version_3() {
        Some(SubGroups::Khronos)
    } else {
        has("cl_intel_subgroups").then_some(SubGroups::Intel)
    }
}

// These read raw bytes, because opencl3's own getters panic on an answer of another size.

fn compute_capability(device: &ClDevice) -> Option<u32> {
    const MAJOR_NV: u32 = 0x4000;
    let bytes = device.get_data(MAJOR_NV).ok()?;
    Some(u32::from_ne_bytes(bytes.try_into().ok()?))
}

fn uuid(device: &ClDevice) -> Option<[u8; 16]> {
    const UUID: u32 = 0x106a;
    let bytes: [u8; 16] = device.get_data(UUID).ok()?.try_into().ok()?;
    (bytes != [0; 16]).then_some(bytes)
}

fn pci_address(device: &ClDevice, has: impl Fn(&str) -> bool) -> Option<[u32; 3]> {
    const PCI_BUS_INFO: u32 = 0x410f;
    const TOPOLOGY_AMD: u32 = 0x4037;
    if has("cl_khr_pci_bus_info") {
        let bytes = device.get_data(PCI_BUS_INFO).ok()?;
        let words: [_; 3] = *bytes.as_chunks().0.first_chunk()?;
        Some(words.map(u32::from_ne_bytes))
    } else if has("cl_amd_device_attribute_query") {
        // The structure has no domain, and ends with the bus, the device and the function.
        let [bus, slot, _] = *device.get_data(TOPOLOGY_AMD).ok()?.last_chunk()?;
        Some([0, bus.into(), slot.into()])
    } else {
        None
    }
}
