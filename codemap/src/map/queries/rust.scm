; The captures of all these queries are explained in ../extract.rs.

(struct_item name: (_) @name) @class.struct
(union_item name: (_) @name) @class.union
(enum_item name: (_) @name) @class.enum
(trait_item name: (_) @name) @class.trait
(type_item name: (_) @name) @class.type
(trait_item bounds: (trait_bounds [(type_identifier) (scoped_type_identifier) (generic_type)] @extends))

(impl_item type: (_) @name) @impl
(impl_item trait: (_) @implements)

(function_item name: (_) @name) @function
(function_signature_item name: (_) @name) @function

(use_declaration) @import
(mod_item !body) @import
