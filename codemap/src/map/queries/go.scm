(package_clause (package_identifier) @package)

; Of the patterns that match one node, the first counts.
(type_spec name: (_) @name type: (struct_type)) @class.struct
(type_spec name: (_) @name type: (interface_type)) @class.interface
(type_spec name: (_) @name) @class.type
(type_alias name: (_) @name) @class.type

; Embedding is as near as Go comes to extending.
(type_spec type: (struct_type (field_declaration_list (field_declaration !name type: (_) @extends))))
(type_spec type: (interface_type (type_elem . [(type_identifier) (qualified_type) (generic_type)] @extends .)))

(type_spec type: (interface_type (method_elem name: (_) @name) @function))
(function_declaration name: (_) @name) @function
(method_declaration receiver: (parameter_list (parameter_declaration type: (_) @receiver)) name: (_) @name) @function

(const_spec (identifier) @value)
(var_spec (identifier) @value)

(import_spec) @import
