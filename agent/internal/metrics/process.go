package metrics

import (
	"runtime"

	"github.com/prometheus/procfs"
)

// resources leaves out what /proc does not give.
func (c *collector) resources(out sink) {
	memoryBytes, diskFreeBytes := c.node.Limits()
	out.gauge("rabbitmq_resident_memory_limit_bytes", "Memory at which the alarm is raised: vm_memory_high_watermark.", float64(memoryBytes))
	out.gauge("rabbitmq_disk_space_available_limit_bytes", "Free space at which the alarm is raised: disk_free_limit.", float64(diskFreeBytes))
	out.count("go_goroutines", "Goroutines of warrend.", runtime.NumGoroutine())
	self, err := procfs.Self()
	if err != nil {
		return
	}
	if stat, err := self.Stat(); err == nil {
		out.count("rabbitmq_process_resident_memory_bytes", "Resident memory of warrend, without its child processes.", stat.ResidentMemory())
	}
	if open, err := self.FileDescriptorsLen(); err == nil {
		out.count("rabbitmq_process_open_fds", "Open file descriptors.", open)
	}
	if limits, err := self.Limits(); err == nil {
		out.gauge("rabbitmq_process_max_fds", "Limit on open file descriptors.", float64(limits.OpenFiles))
	}
}
