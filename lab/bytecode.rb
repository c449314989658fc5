# frozen_string_literal: true

# Gives Ruby a cache of compiled files, as Python has, since compiling takes a fifth of a short Puppet run.
# lab/install runs this file to fill the cache, and RubyGems loads it in the lab as rubygems/defaults/ruby.rb.
module LabBytecode
  FOLDER = "/opt/bridge-lab/ruby/#{RUBY_VERSION}-#{RUBY_PATCHLEVEL}"
  SOURCES = %w[/usr/lib/ruby/ /usr/share/rubygems-integration/all/gems/].freeze
  # These are taken before bridge's hooks wrap them, so that the hooks do not see the cache.
  STAT = File.method(:stat)
  READ = File.method(:binread)

  # The name has the source's size and time, so a file that was edited is compiled afresh.
  def self.entry(source)
    stat = STAT.call(source)
    "#{FOLDER}/#{source.tr('/', '%')}-#{stat.size}-#{stat.mtime.to_i}"
  end

  def self.fill
    FileUtils.mkdir_p(FOLDER)
    Dir.glob(SOURCES.map { |folder| "#{folder}**/*.rb" }).each do |source|
      next if !File.file?(source) || File.exist?(file = entry(source))

      File.binwrite("#{file}.new", RubyVM::InstructionSequence.compile_file(source).to_binary)
      File.rename("#{file}.new", file)
    rescue SyntaxError
      next # Some gems have templates that are named like Ruby files.
    end
  end

  # Ruby calls this for each file that it loads, and compiles the file itself if the answer is nil.
  def load_iseq(source)
    load_from_binary(READ.call(LabBytecode.entry(source))) if source.start_with?(*SOURCES)
  rescue SystemCallError
    nil
  end
end

if $PROGRAM_NAME == __FILE__
  require 'fileutils'
  LabBytecode.fill
else
  RubyVM::InstructionSequence.singleton_class.prepend(LabBytecode)
end
