(class_definition name: (_) @name) @class.class
(class_definition superclasses: (argument_list [(identifier) (attribute) (subscript)] @extends))

(function_definition name: (_) @name) @function

(import_statement) @import
(import_from_statement) @import
