# frozen_string_literal: true

# The compiler. This process loads Puppet once, and forks for each request. It never reads
# a request and never runs the site's code, so no state can pass from one node to the next.

require_relative 'speed'
require_relative 'channel'
require_relative 'settings'

Bridge::SETUP = Bridge::Channel.open
Bridge::Settings.load(Bridge::SETUP)
$LOAD_PATH.push(__dir__, *Dir.glob("#{Puppet[:vendormoduledir]}/*/lib"))
Puppet.push_context_global(Puppet.base_context(Puppet.settings))
Puppet::Parser::Functions.reset # defines function_warning and the other log levels, for older functions and ERB

# The loop that forks.
module Bridge
  HERE = 'the bastion'
  MAX_MEMORY = 2 << 30
  # bridge ends a request long before this. It matters only if bridge has died.
  MAX_SECONDS = 3600

  # Gives the files that the request parsed.
  def self.serve
    learnt, teach = IO.pipe
    child = fork do
      learnt.close
      Process.setrlimit(:DATA, [MAX_MEMORY, Process.getrlimit(:DATA).last].min)
      Request.serve { teach.write(Parsed.misses.join("\0")) && teach.close }
      exit!(0)
    end
    teach.close
    await(child, learnt)
  end

  def self.await(child, learnt)
    exit!(1) unless learnt.wait_readable(MAX_SECONDS)
    files = learnt.read.tap { learnt.close }.split("\0")
    status = Process.wait2(child).last
    return files if status.success?

    abort status.signaled? ? "it was killed by SIG#{Signal.signame(status.termsig)}" : "the site's code made it exit"
  end
end

require_relative 'request'
Bridge::Warm.start
files = []
while Bridge::Channel.request_waits?
  Bridge::Parsed.learn(files)
  files = Bridge.serve
end
