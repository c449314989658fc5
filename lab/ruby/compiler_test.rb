# frozen_string_literal: true

require_relative 'helper'
%w[private exports].each { |name| require "#{SOURCE}/compiler/#{name}" }

# Tests which texts of the files that a compile reads are given to the mask.
class PrivateTest < TreeTest
  def texts_of(name, text, public_keys = [])
    file = write(name, text)
    Bridge::Private.instance_variable_set(:@touched, Set.new)
    Bridge::Private.start(['code/private'])
    File.read(file)
    Bridge::Private.texts('', public_keys).map { |encoded| encoded.unpack1('m') }
  end

  def test_a_data_file_gives_its_values_apart_from_those_of_public_keys
    assert_equal %w[one 2], texts_of('private/deep/a.yaml', '{a: [one, {b: 2}], port: 80}', ['port'])
    assert_equal %w[one], texts_of('private/loop.yaml', '&all [one, *all]')
  end

  def test_any_other_file_is_one_text
    assert_equal ['a: word'], texts_of('private/key', 'a: word')
    assert_equal ['a: ['], texts_of('private/broken.yaml', 'a: [')
  end

  def test_a_manifest_gives_the_texts_that_it_assigns
    assert_equal ["it\\'s", "it's", 'two'], texts_of('private/a.pp', %($a = 'it\\'s' $b = "two" notice('three')))
  end

  def test_public_files_and_programs_give_nothing
    assert_empty texts_of('private-not/a.yaml', 'a: word')
    assert_empty texts_of('private/a.erb', 'word')
  end

  def test_only_a_whole_value_counts_as_written_in_a_public_file
    files = [write('common.yaml', 'a: two words')]
    assert Bridge::Private.written_in?(files, 'two words')
    refute Bridge::Private.written_in?(files, 'words')
  end
end

# Tests how exported resources are stored and restored.
class ExportsTest < TreeTest
  def exported(parameters)
    catalog = Puppet::Resource::Catalog.new
    catalog.add_resource(Puppet::Resource.new('notify', 'own'))
    catalog.add_resource(Puppet::Resource.new('notify', 'shared', parameters: parameters, exported: true))
    exports = JSON.parse(JSON.generate(Bridge::Exports.of(catalog)))
    assert_equal(['shared'], exports.map { |export| export['title'] })
    exports.first['parameters']
  end

  def test_keys_come_back_in_the_order_of_postgresql
    assert_equal %w[b c aa], exported(message: [{ 'aa' => 1, 'c' => 2, 'b' => 3 }])['message'].first.keys
  end

  def test_a_sensitive_value_stays_sensitive
    message = Bridge::Exports.rich(exported(message: [{ 'a' => sensitive('word') }]))['message']
    assert_equal 'word', message.first['a'].unwrap
  end
end
