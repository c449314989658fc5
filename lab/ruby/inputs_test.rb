# frozen_string_literal: true

require_relative 'helper'
require "#{SOURCE}/hooks/inputs"

# Tests the entries from which bridge decides whether an edit reaches a host.
class InputsTest < TreeTest
  def noted
    entries = []
    Bridge::Inputs.instance_variable_set(:@noted, Set.new)
    Bridge::Inputs.start { |entry| entries << entry.chomp("\0") }
    yield
    entries
  end

  def test_each_read_of_the_code_is_noted_once
    file = write('a')
    write('../outside')
    entries = noted do
      [file, file, "#{@dir}/outside"].each { |path| File.read(path) }
      File.exist?("#{@code}/absent")
    end
    assert_equal ['file code/a', 'exists code/absent'], entries
  end

  def test_a_glob_depends_on_each_folder_that_it_lists
    %w[teams/a/x.yaml teams/b/y.yaml].each { |name| write(name) }
    assert_equal(['list code/teams', 'list code/teams/a'], noted { Dir.glob("#{@code}/teams/a*/*.yaml") })
    assert_equal(['list code/teams', 'exists code/teams/b/own'], noted { Dir.glob('teams/[b]/own', base: @code) })
    assert_equal(['names code/teams/'], noted { Dir.glob("#{@code}/teams/**/*.yaml") })
  end

  def test_a_program_that_is_told_where_the_code_is_may_read_all_of_it
    assert_equal(['all '], noted { system('true', "#{@code}/a") })
    assert_empty(noted { system('true', "#{@code}/modules/m/facts.d/a") })
    assert_empty(noted { system('true') })
  end

  def test_a_missed_event_makes_the_host_depend_on_everything
    assert_equal(['all '], noted { Bridge::Watch.tell(:lost) })
  end
end
